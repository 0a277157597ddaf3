// All the shards of a run, and what is done to them as a whole. Only commit() may overlap with a stage's turn.
#pragma once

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

  // Once every shard is done with a barrier, these two come in turn. The stages go on after the first, unless the
  // barrier is final.
  [[nodiscard]] Checkpoint release(Barrier& barrier, std::span<const std::unique_ptr<Source>> sources);
  void commit(Barrier& barrier, const Checkpoint& checkpoint, std::span<const std::unique_ptr<Source>> sources);

  // What each stage waits for, as the message that ends the run.
  [[nodiscard]] std::string describe_stall() const;

 private:
  void restore_entries(Owner owner, WireReader entries);
  void spill_if_due();
  void advance(Barrier& barrier, Barrier::Phase phase) const;

  const RunContext& run_;
  const Frontiers frontiers_;
  std::vector<std::unique_ptr<Shard>> shards_;
};

}  // namespace keyfold
