#include "engine/stages/round_driver.h"

#include <fmt/core.h>

namespace keyfold {

Turn RoundDriver::pause(const WorkBudget& budget) {
  KEYFOLD_ASSERT(step_ != kNoStep, "a table pauses only inside a step");
  const bool has_closed_more = outbox_.closed_step() != step_ - 1;
  outbox_.flush(step_ - 1);
  if (budget.is_spent()) return Turn::kYielded;
  return has_closed_more || !budget.is_untouched() ? Turn::kWorked : Turn::kIdle;
}

std::string RoundDriver::describe_wait() const {
  if (rounds_.empty()) return "waits for the sequencer's next round";
  if (outbox_.is_congested()) return outbox_.describe_congestion();
  if (waits_for_handoff_) return fmt::format("waits in step {} for a moved row to come from its old key", step_);
  return kWaitsToRun;
}

}  // namespace keyfold
