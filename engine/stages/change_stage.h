// The loop shared by the stages that are fed batches: apply a step's changes, then close the step.
//
// Owned by one worker. Closing may take many turns, and no change is applied until it is done.
#pragma once

#include <span>
#include <vector>

#include "engine/core/work_budget.h"
#include "engine/stages/outbox.h"
#include "engine/stages/stage.h"
#include "engine/stages/step_gate.h"

namespace keyfold {

class ChangeStage : public Stage {
 public:
  void accept(Batch batch) { gate_.accept(std::move(batch)); }
  [[nodiscard]] Turn run() final;
  [[nodiscard]] Step closed_step() const final { return outbox_.closed_step(); }
  [[nodiscard]] bool has_pending_work() const final { return is_paused_ || gate_.has_changes(); }
  [[nodiscard]] std::string describe_wait() const final;

 protected:
  ChangeStage(const ShardContext& context, std::uint32_t sender_count)
      : context_(context), outbox_(context), gate_(sender_count, context.run) {}

  // `upcoming` starts with the change about to be applied.
  virtual void prefetch(std::span<const Change> upcoming) const = 0;
  virtual void apply(Change& change) = 0;
  // Called only for steps that had changes. False, with the budget spent, to be called again.
  [[nodiscard]] virtual bool close_step(Step step, WorkBudget& budget) = 0;

  const ShardContext& context_;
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
