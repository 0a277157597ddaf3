// Puts decoded chunks back in the order they were read, and turns them into rounds of numbered steps.
//
// Owned by worker 0. This is the only serial stage: it touches a few bytes per record and no row.
#pragma once

#include <cstdint>
#include <deque>
#include <memory>
#include <optional>
#include <vector>

#include "engine/run_context.h"
#include "engine/steps/input_event.h"
#include "engine/steps/replay_filter.h"
#include "engine/steps/round.h"
#include "engine/steps/step_assembler.h"
#include "engine/steps/step_clock.h"

namespace keyfold {

class Sequencer {
 public:
  Sequencer(const RunContext& run, const Timeline& start, std::deque<ReplayFilter>& replays, ShardStore& store);

  void accept(InputEvent event);
  // Null when the next event is not in yet, or a barrier is up. The last round has a final barrier.
  // A round wakes every shard, so while more chunks are being decoded, it waits until it has one for each.
  [[nodiscard]] std::shared_ptr<Round> next_round(bool is_decoding);

 private:
  void apply(InputEvent& event, Round& round);
  void conclude(InputEvent& event, bool is_halted, Round& round);
  void catch_up(Round& round);
  void update_withheld(Round& round);
  void end_run(bool was_halted, Round& round);
  void raise_barrier(bool is_final, Round& round);
  void update_coalescing();
  [[nodiscard]] bool has_skipped() const;

  const RunContext& run_;
  Timeline timeline_;
  bool is_holding_;  // One window lasts until caught up.
  StepClock clock_;
  std::deque<StepAssembler> assemblers_;           // By source.
  std::deque<std::optional<InputEvent>> waiting_;  // From `next_number_` on.
  std::uint64_t next_number_ = 0;
  std::uint64_t next_ordinal_ = 0;
  Step closed_step_ = kNoStep;
  std::shared_ptr<Round> first_round_;
  std::shared_ptr<Round> round_;  // That is being filled.
  std::shared_ptr<Barrier> barrier_;
  std::deque<std::weak_ptr<Round>> paced_rounds_;
  std::vector<bool> withheld_views_;
  bool is_draining_ = false;
  bool is_caught_up_ = false;
  bool is_replaying_ = false;
  bool has_unsaved_changes_ = false;
  bool is_catch_up_due_ = false;
};

}  // namespace keyfold
