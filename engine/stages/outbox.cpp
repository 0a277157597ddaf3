#include "engine/stages/outbox.h"

#include <fmt/core.h>

#include <algorithm>
#include <utility>

namespace keyfold {

Outbox::Outbox(const ShardContext& context) : context_(context), backlog_(std::make_shared<Backlog>()) {
  backlog_->limit_bytes = context.run.backlog_limit_bytes;
  backlog_->shard = context.shard;
}

Outbox::Route Outbox::add_route(std::uint32_t stage, std::uint32_t first_sender) {
  const Route route = channels_.size();
  for (std::uint32_t shard = 0; shard < context_.run.plan.shard_count; ++shard) {
    channels_.push_back({shard, stage, first_sender + context_.shard});
  }
  return route;
}

Outbox::Route Outbox::add_local_route(std::uint32_t stage) {
  channels_.push_back({context_.shard, stage, 0});
  return channels_.size() - 1;
}

void Outbox::flush(Step closed_step) {
  KEYFOLD_ASSERT(closed_step >= closed_step_, "a closed step stays closed");
  const bool has_advanced = std::exchange(closed_step_, closed_step) != closed_step;
  unsent_bytes_ = 0;
  for (Channel& channel : channels_) {
    if (has_advanced || !channel.changes.empty()) send_batch(channel);
  }
}

std::string Outbox::describe_congestion() const {
  return fmt::format("waits after step {} for its receivers to take {} bytes of changes", closed_step_,
                     backlog_->size_bytes.load());
}

void Outbox::send_batch(Channel& channel) {
  WorkerStats& stats = context_.stats.worker.front();
  stats.changes.add(channel.changes.size());
  stats.change_batches.add(channel.changes.empty() ? 0 : 1);
  channel.usual_size = std::min(channel.changes.size() * 5 / 4, context_.run.piece_changes);
  backlog_->size_bytes.fetch_add(channel.size_bytes);
  context_.run.exchange.send(context_.shard, channel.shard,
                             Batch{channel.stage, channel.sender, closed_step_, std::exchange(channel.changes, {}),
                                   std::exchange(channel.size_bytes, 0), backlog_});
}

}  // namespace keyfold
