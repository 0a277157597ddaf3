#include "engine/stages/step_gate.h"

#include <algorithm>
#include <numeric>

#include "engine/core/assert.h"

namespace keyfold {

void StepGate::accept(Batch batch) {
  Sender& sender = senders_[batch.sender];
  KEYFOLD_ASSERT(batch.closed_step >= sender.closed_step, "a sender's batches arrive in order");
  KEYFOLD_ASSERT(batch.changes.empty() || batch.changes.front().step > sender.closed_step,
                 "a sender sends nothing for a step that it has closed");
  KEYFOLD_ASSERT(std::ranges::is_sorted(batch.changes, {}, &Change::step), "a batch is in step order");
  sender.closed_step = batch.closed_step;
  if (!batch.changes.empty()) sender.batches.push_back(std::move(batch));
  has_news_ = true;
}

bool StepGate::has_changes() const {
  return std::ranges::any_of(senders_, [](const Sender& sender) { return !sender.batches.empty(); });
}

std::size_t StepGate::slowest_count() const {
  return static_cast<std::size_t>(std::ranges::count(senders_, closed_step(), &Sender::closed_step));
}

Step StepGate::closed_step() const { return std::ranges::min_element(senders_, {}, &Sender::closed_step)->closed_step; }

Step StepGate::release(std::vector<Change>& ready) {
  has_news_ = false;
  const Step closed = closed_step();
  ready.clear();
  // If the first step is long, only a piece of it is copied.
  Step first_step = closed + 1;
  for (const Sender& sender : senders_) {
    if (!sender.batches.empty()) first_step = std::min(first_step, sender.batches.front().changes[sender.taken].step);
  }
  for (Sender& sender : senders_) {
    if (!take(sender, first_step, run_.piece_changes, ready)) {
      has_news_ = true;
      return first_step - 1;
    }
  }
  for (Sender& sender : senders_) take(sender, closed + 1, ready.max_size(), ready);
  if (!std::ranges::is_sorted(ready, {}, &Change::step)) sort_by_step(ready);
  return closed;
}

bool StepGate::take(Sender& sender, Step last_step, std::size_t max_ready, std::vector<Change>& ready) {
  for (; !sender.batches.empty(); sender.batches.pop_front(), sender.taken = 0) {
    Batch& batch = sender.batches.front();
    for (; sender.taken < batch.changes.size(); ++sender.taken) {
      if (batch.changes[sender.taken].step > last_step) return true;
      if (ready.size() == max_ready) return false;
      ready.push_back(std::move(batch.changes[sender.taken]));
    }
    Backlog& backlog = *batch.backlog;
    if (backlog.size_bytes.fetch_sub(batch.size_bytes) >= backlog.limit_bytes) run_.exchange.wake(backlog.shard);
  }
  return true;
}

// A stable counting sort. Each step number passes through once, so sparse steps cost little too.
void StepGate::sort_by_step(std::vector<Change>& ready) {
  const auto [first, last] = std::ranges::minmax_element(ready, {}, &Change::step);
  const Step first_step = first->step;
  positions_.assign(last->step - first_step + 2, 0);
  for (const Change& change : ready) ++positions_[change.step - first_step + 1];
  std::partial_sum(positions_.begin(), positions_.end(), positions_.begin());
  sorted_.resize(ready.size());
  for (Change& change : ready) sorted_[positions_[change.step - first_step]++] = std::move(change);
  ready.swap(sorted_);
}

}  // namespace keyfold
