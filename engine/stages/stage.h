// A stage is one shard's share of a table or operator: a plain object with no thread inside.
#pragma once

#include <cstdint>
#include <memory>
#include <string>
#include <string_view>
#include <vector>

#include "engine/core/hash.h"
#include "engine/core/work_budget.h"
#include "engine/run_context.h"
#include "engine/sink.h"
#include "engine/stages/exchange.h"
#include "engine/stages/lineage.h"
#include "engine/state/saved_entries.h"

namespace keyfold {

class Serializer;
class Frontier;

// By operator, then input. Null for an input that comes from the operator's own shard alone.
using Frontiers = std::vector<std::vector<std::unique_ptr<Frontier>>>;

struct ShardContext {
  // A row may then take a read of the disk.
  [[nodiscard]] WorkBudget turn_budget() const {
    return WorkBudget(store.is_spilled() ? std::min<std::size_t>(run.turn_budget, 1024) : run.turn_budget);
  }

  const RunContext& run;
  const Frontiers& frontiers;
  std::uint32_t shard;
  RecordWriter* writer;  // The same throughout a turn.
  ShardStats& stats;
  ShardStore& store;
  bool is_rehearsing = false;  // From the first rehearsal until the run's replay.
};

// How a turn ended.
enum class Turn : std::uint8_t {
  kIdle,     // It could do nothing.
  kWorked,   // It did something.
  kYielded,  // It spent its WorkBudget, and others should go before it goes on.
};

class Stage {
 public:
  virtual ~Stage() = default;
  // Does a bounded amount of work and never waits for another stage.
  [[nodiscard]] virtual Turn run() = 0;
  // Steps up to this one are fully handled and passed on.
  [[nodiscard]] virtual Step closed_step() const = 0;
  // It has been given something that it has not yet handled.
  [[nodiscard]] virtual bool has_pending_work() const = 0;
  // For the report of a stall: why it cannot go on, as in "waits for ...".
  [[nodiscard]] virtual std::string describe_wait() const = 0;

  // For stages that have saved state. These two come before the run; see Engine.
  virtual void adopt(Key /*key*/, Digest /*digest*/) {}
  virtual void restore(Owner::Kind /*kind*/, std::string_view /*key*/, std::uint64_t /*hash*/,
                       std::string_view /*payload*/) {}
  // Makes a restore() of that key find it sooner.
  virtual void prefetch_restored(std::uint64_t /*hash*/, bool /*has_slot*/) const {}
  [[nodiscard]] virtual bool may_rehearse() const { return true; }
  // At rest after a rehearsal. No step counts as closed any more.
  virtual void rewind() = 0;
  // At a barrier. Once the shard has spilled, it writes all that has changed to the store.
  virtual void save(Save& /*save*/) {}
  // Between any two turns; see Shard.
  virtual void spill() {}
  // What it needs, besides its entries, to go on from a checkpoint of the store.
  virtual void transfer(Serializer& /*serializer*/) {}
  // After a run of one step, on one shard. Finds the rows that it has given which pass the test, and then calls
  // `follow` with a test for what each input gave towards them. A root's rows have only a key.
  virtual void trace(const RowTest& /*is_wanted*/, const FollowInput& /*follow*/) {}
};

// What a stage says when nothing holds it up: a wake-up was lost.
inline constexpr const char* kWaitsToRun = "has work, and waits to be woken";

}  // namespace keyfold
