#include "engine/stages/change_stage.h"

#include <fmt/core.h>

namespace keyfold {

ChangeStage::ChangeStage(const ShardContext& context, std::uint32_t index)
    : context_(context),
      index_(index),
      plan_(context.run.plan.operators[index]),
      stats_(context.stats.operators[index]),
      outbox_(context),
      gate_(context, index) {}

void ChangeStage::accept(Batch batch) {
  stats_.rows.add(batch.changes.size());
  stats_.bytes.add(batch.size_bytes - (batch.changes.size() * sizeof(Change)));
  gate_.accept(std::move(batch));
}

void ChangeStage::rewind() {
  gate_.rewind();
  outbox_.rewind();
  closed_upstream_ = kNoStep;
}

Turn ChangeStage::run() {
  if ((!is_paused_ && !gate_.has_news()) || outbox_.is_congested()) return Turn::kIdle;
  if (!std::exchange(is_paused_, false)) {
    closed_upstream_ = gate_.release(ready_);
    next_ = 0;
  }
  WorkBudget budget = context_.turn_budget();
  for (; next_ < ready_.size(); ++next_, budget.spend()) {
    Change& change = ready_[next_];
    if (change.step != open_step_) {
      KEYFOLD_ASSERT(change.step > std::max(open_step_, closed_step()), "a closed step gets no more changes");
      if (!close_open_step(budget)) return pause(budget);
      open_step_ = change.step;
    }
    if (budget.is_spent() || outbox_.is_full()) return pause(budget);
    if (LookAhead<Change>::is_due(next_)) prefetch({ready_, next_});
    if (!apply(change, budget)) return pause(budget);
    change.row = {};
  }
  if (open_step_ <= closed_upstream_ && !close_open_step(budget)) return pause(budget);
  outbox_.flush(closed_upstream_);
  return Turn::kWorked;
}

bool ChangeStage::close_open_step(WorkBudget& budget) {
  KEYFOLD_ASSERT(open_step_ <= closed_upstream_, "a stage closes a step only after all its senders have");
  if (open_step_ != kNoStep && !close_step(open_step_, budget)) return false;
  open_step_ = kNoStep;
  return true;
}

Turn ChangeStage::pause(const WorkBudget& budget) {
  is_paused_ = true;
  outbox_.flush(open_step_ - 1);
  return budget.is_spent() ? Turn::kYielded : Turn::kWorked;
}

std::string ChangeStage::describe_wait() const {
  if (outbox_.is_congested()) return outbox_.describe_congestion();
  if (is_paused_ || gate_.has_news()) return kWaitsToRun;
  return fmt::format("waits for {} of its senders to close step {}", gate_.slowest_count(), closed_upstream_ + 1);
}

}  // namespace keyfold
