// All the shards of a run, and what is done to them as a whole. Only commit() may overlap with a stage's turn.
#pragma once

#include <functional>
#include <memory>
#include <span>
#include <string>
#include <vector>

#include "engine/core/wire.h"
#include "engine/runtime/shard.h"
#include "engine/stages/frontier.h"

namespace keyfold {

class StageGraph {
 public:
  StageGraph(const RunContext& run, Sink& sink);

  [[nodiscard]] Shard& shard(std::uint32_t index) const { return *shards_[index]; }

  // These two hand each key to the shard that owns it; see Engine.
  void restore(std::string_view block);
  void adopt(std::uint32_t view, Key key, Digest digest);

  void resume_from_store();

  // Before the run, between any two blocks. It passes what has been restored through the operators, as a step that
  // sends nothing and is then taken back. The run's replay is left with later blocks, and with documents that differ
  // from what was sent. `run_until_idle` gives the shards their turns.
  void rehearse(const std::function<void()>& run_until_idle);

  // Once every shard is done with a barrier, these two come in turn. The stages go on after the first, unless the
  // barrier is final.
  [[nodiscard]] Checkpoint release(Barrier& barrier, std::span<const std::unique_ptr<Source>> sources);
  void commit(Barrier& barrier, const Checkpoint& checkpoint, std::span<const std::unique_ptr<Source>> sources);

  // What each stage waits for, as the message that ends the run.
  [[nodiscard]] std::string describe_stall() const;

 private:
  struct RestoredEntry {
    std::string_view key;
    std::string_view payload;
    std::uint64_t hash;
    std::uint32_t shard;
  };

  void restore_entries(Owner owner, WireReader entries);
  [[nodiscard]] bool may_rehearse() const;
  void spill_if(bool is_due);
  void advance(Barrier& barrier, Barrier::Phase phase) const;

  const RunContext& run_;
  const Frontiers frontiers_;
  std::vector<std::unique_ptr<Shard>> shards_;
  std::vector<RestoredEntry> restored_;
  bool has_restored_rows_ = false;  // That operators use.
};

}  // namespace keyfold
