// What all shards of a run share.
#pragma once

#include <functional>
#include <memory>

#include "engine/checkpoint.h"
#include "engine/observer.h"
#include "engine/plan.h"
#include "engine/source.h"
#include "engine/stats.h"
#include "engine/store.h"

namespace keyfold {

struct Barrier;
class Exchange;
class MemoryBudget;

// Why a run cannot end well, though nothing has failed.
enum class Trouble : std::uint8_t { kBadRecord, kBadDocument, kPruneRefused };

struct RunContext {
  const Plan& plan;
  Exchange& exchange;
  Observer& observer;
  RowPatcher& patcher;
  Stats& stats;
  Store& store;
  MemoryBudget& budget;
  Checkpointer* checkpointer;  // Null if no state is kept.
  // Any worker may call these. The second is called by the last shard to be done with a barrier.
  std::function<void(Trouble)> on_trouble;
  std::function<void(std::shared_ptr<Barrier>)> on_barrier;
  // A stage pauses while it has sent this much that is not yet taken.
  std::size_t backlog_limit_bytes = std::size_t{4} << 20;
  // A long step passes between stages in pieces of this many changes, which stay in the cache.
  std::size_t piece_changes = 4096;
  // A stage yields after about this many rows; see WorkBudget. That is a few milliseconds, and more than most chunks.
  std::size_t turn_budget = 16'384;
};

}  // namespace keyfold
