// One worker's instance of every stage. Plain and steppable: threads or a test's scheduler drive it.
#pragma once

#include <cstdint>
#include <deque>
#include <memory>
#include <optional>
#include <string>
#include <vector>

#include "engine/runtime/held_records.h"
#include "engine/stages/stage.h"
#include "engine/steps/replay_filter.h"

namespace keyfold {

class ChangeStage;
class RoundStage;
class Sequencer;
class UnitStage;

class Shard {
 public:
  Shard(const RunContext& run, const Frontiers& frontiers, std::uint32_t index, std::unique_ptr<RecordWriter> writer);
  Shard(const Shard&) = delete;
  Shard& operator=(const Shard&) = delete;
  ~Shard();

  // Only queues it, so a running stage may call this through the exchange.
  void deliver(Message message);
  // Gives one stage a turn. That is the one furthest downstream that has work, which keeps little in flight. But once
  // a stage yields, each one upstream of it goes first.
  [[nodiscard]] Turn run();

  // It has been given rounds that it has not seen through. If no shard can run, that is a stall.
  [[nodiscard]] bool has_pending_work() const;
  // A line for each stage that is behind.
  [[nodiscard]] std::string describe_waits() const;

  // Between turns. Writes what has changed to the store, and forgets all that it holds.
  void spill();
  // Before the run. The store holds what a shard of this very plan left at a checkpoint.
  void resume_from_store();
  // See Stage.
  void rewind();

  // On kSequencerShard, before the run.
  void start_sequencing(const Timeline& start);
  [[nodiscard]] ReplayFilter& replay_filter(std::uint32_t source);
  [[nodiscard]] RoundStage& table_stage(std::uint32_t table) const;
  // The stage that has the view's ledger.
  [[nodiscard]] Stage& view_stage(std::uint32_t view) const;
  // See Stage::trace(). Calls `visit(table, row)` for the rows of tables that it comes to.
  void trace(Producer producer, const RowTest& is_wanted, const VisitRow& visit) const;

 private:
  struct ScheduledStage {
    Stage* stage;
    Counter* busy_ns;
    const char* kind;   // In traces.
    std::string title;  // In the report of a stall.
    Counter* operator_ns = nullptr;
  };

  void add_operator(std::uint32_t index);
  void begin_replay(const Round& round);
  [[nodiscard]] Turn run_stages(std::size_t first);
  void charge(const ScheduledStage& scheduled, const Stopwatch& watch);
  [[nodiscard]] bool run_sequencer();
  [[nodiscard]] bool is_behind(const ScheduledStage& scheduled) const;
  [[nodiscard]] bool reach_barrier();
  void begin_checkpoint(Barrier& barrier) const;
  // Nothing if the stages may run.
  [[nodiscard]] std::optional<Turn> pass_barrier();
  void save(Barrier& barrier);
  void end_pause();
  void transfer(Serializer& serializer);
  void wake_all() const;

  std::unique_ptr<RecordWriter> writer_;
  HeldRecords held_;
  ShardStore store_;
  ShardContext context_;
  std::deque<ReplayFilter> replays_;  // By source. Only the sequencer has these.
  std::unique_ptr<Sequencer> sequencer_;
  std::vector<std::unique_ptr<ChangeStage>> change_stages_;  // By operator; null for a unit or a plain feed's root.
  std::vector<std::unique_ptr<RoundStage>> tables_;
  std::vector<std::unique_ptr<UnitStage>> units_;
  std::vector<ScheduledStage> downstream_first_;
  std::size_t next_after_yield_ = 0;  // In `downstream_first_`; 0 if no stage has yielded.
  Step closed_step_ = kNoStep;        // By the latest round.
  std::shared_ptr<Barrier> barrier_;  // That it is yet to reach.
  std::shared_ptr<Barrier> reached_;  // Until that is committed.
  bool has_saved_ = false;
  std::optional<Stopwatch> pause_;
  std::uint64_t spill_count_ = 0;
};

}  // namespace keyfold
