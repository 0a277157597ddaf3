// The loop shared by the stages that are fed batches: apply a step's changes, then close the step.
//
// Owned by one worker. Closing may take many turns, and no change is applied until it is done.
#pragma once

#include <vector>

#include "engine/core/look_ahead.h"
#include "engine/core/work_budget.h"
#include "engine/stages/outbox.h"
#include "engine/stages/stage.h"
#include "engine/stages/step_gate.h"
#include "engine/state/state_map.h"

namespace keyfold {

class ChangeStage : public Stage {
 public:
  void accept(Batch batch);
  // It closes that step even if no change comes, since what was restored or rehearsed may call for something.
  virtual void begin_replay(Step step) { open_step_ = step; }
  void rewind() final;
  [[nodiscard]] Turn run() final;
  [[nodiscard]] Step closed_step() const final { return outbox_.closed_step(); }
  [[nodiscard]] bool has_pending_work() const final { return is_paused_ || gate_.has_changes(); }
  [[nodiscard]] std::string describe_wait() const final;

 protected:
  // `index` is its operator's.
  ChangeStage(const ShardContext& context, std::uint32_t index);

  // Null if the operator has fewer.
  [[nodiscard]] std::unique_ptr<RowProgram> make_program(std::size_t place) const {
    return place < plan_.make_programs.size() ? plan_.make_programs[place]() : nullptr;
  }

  virtual void prefetch(LookAhead<Change> ahead) const = 0;
  // False, with the budget spent, to be called again for the same change.
  [[nodiscard]] virtual bool apply(Change& change, WorkBudget& budget) = 0;
  // Called only for a replay, and steps that had changes. False, with the budget spent, to be called again.
  [[nodiscard]] virtual bool close_step(Step step, WorkBudget& budget) = 0;

  [[nodiscard]] std::string store_prefix(std::uint16_t part = 0) const {
    return context_.store.prefix({Owner::Kind::kOperator, index_}, part);
  }

  // For a StateMap by match value.
  template <class Groups>
  void prefetch_groups(const Groups& groups, LookAhead<Change> ahead) const {
    if (groups.has_uncached()) [[unlikely]] {
      ahead.by(kStoreLead, [&](const Change& change) {
        groups.prefetch_stored(change.row.part(plan_.inputs[change.input].match), change.match_hash);
      });
    }
    ahead.by(3, [&](const Change& change) { groups.prefetch_slot(change.match_hash); });
    ahead.by(2, [&](const Change& change) {
      groups.prefetch_record(change.match_hash);
      change.row.prefetch_to_count();
    });
  }

  const ShardContext& context_;
  const std::uint32_t index_;
  const OperatorPlan& plan_;
  OperatorStats& stats_;
  Outbox outbox_;

 private:
  [[nodiscard]] bool close_open_step(WorkBudget& budget);
  [[nodiscard]] Turn pause(const WorkBudget& budget);

  StepGate gate_;
  std::vector<Change> ready_;
  std::size_t next_ = 0;
  bool is_paused_ = false;  // In the midst of what the gate last released.
  Step closed_upstream_ = kNoStep;
  Step open_step_ = kNoStep;
};

}  // namespace keyfold
