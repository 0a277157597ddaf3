// Collects a stage's outgoing changes into batches, by receiver.
//
// Owned by that stage. A flush says how far the stage has come: in a batch to its own shard, and through a Frontier to
// the others. One step can fan out to millions of changes, so chunk credits alone do not
// bound memory: a stage also pauses while its outbox is congested. That cannot deadlock, because
// the stage furthest behind has sent only changes that its receivers are free to take.
#pragma once

#include <cstdint>
#include <memory>
#include <vector>

#include "engine/core/assert.h"
#include "engine/stages/stage.h"

namespace keyfold {

// Whether an input comes from the operator's own shard alone.
[[nodiscard]] bool is_local(const Plan& plan, Use use);
[[nodiscard]] Frontiers make_frontiers(const Plan& plan);

class Outbox {
 public:
  using Route = std::size_t;

  explicit Outbox(const ShardContext& context);

  // To this shard alone if the use is local, and else to every shard.
  [[nodiscard]] Route add_route(Use use);

  // `new_bytes` is memory that this change keeps alive.
  void send(Route route, std::uint32_t shard, Change change, std::size_t new_bytes = 0) {
    KEYFOLD_ASSERT(change.step > closed_step_, "a stage sends nothing for a step that it has closed");
    Channel& channel = channels_[route + shard];
    if (channel.changes.empty()) channel.changes.reserve(channel.usual_size);
    // Its memory was last read by a receiver's core.
    if (channel.changes.size() + 4 < channel.changes.capacity())
      prefetch_line_to_write(channel.changes.data() + channel.changes.size() + 4);
    channel.changes.push_back(std::move(change));
    channel.size_bytes += sizeof(Change) + new_bytes;
    unsent_bytes_ += sizeof(Change) + new_bytes;
    if (channel.changes.size() == context_.run.piece_changes) send_batch(channel);
  }
  void send_local(Route route, Change change, std::size_t new_bytes) { send(route, 0, std::move(change), new_bytes); }

  void flush(Step closed_step);
  void rewind() { closed_step_ = kNoStep; }
  [[nodiscard]] Step closed_step() const { return closed_step_; }
  [[nodiscard]] bool is_full() const { return unsent_bytes_ >= backlog_->limit_bytes; }
  [[nodiscard]] bool is_congested() const { return backlog_->size_bytes.load() >= backlog_->limit_bytes; }
  [[nodiscard]] std::string describe_congestion() const;

 private:
  // To one stage of one shard.
  struct Channel {
    std::uint32_t shard;
    std::uint32_t stage;
    std::uint32_t sender;
    Frontier* frontier = nullptr;  // Null if its route is local.
    std::vector<Change> changes{};
    std::size_t size_bytes = 0;
    std::size_t usual_size = 0;
  };

  void send_batch(Channel& channel);

  const ShardContext& context_;
  std::shared_ptr<Backlog> backlog_;
  std::vector<Channel> channels_;
  std::vector<Frontier*> frontiers_;
  std::size_t unsent_bytes_ = 0;  // Since the last flush.
  Step closed_step_ = kNoStep;
};

}  // namespace keyfold
