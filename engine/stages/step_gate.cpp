#include "engine/stages/step_gate.h"

#include <algorithm>
#include <bit>
#include <numeric>

#include "engine/core/assert.h"
#include "engine/stages/frontier.h"

namespace keyfold {

StepGate::StepGate(const ShardContext& context, std::uint32_t index) : run_(context.run), shard_(context.shard) {
  std::size_t sender_count = 0;
  for (const std::unique_ptr<Frontier>& frontier : context.frontiers[index]) {
    if (frontier) shared_inputs_.push_back({frontier.get(), sender_count});
    sender_count += frontier ? run_.plan.shard_count : 1;
  }
  senders_ = std::vector<Sender>(sender_count);
}

void StepGate::accept(Batch batch) {
  Sender& sender = senders_[batch.sender];
  KEYFOLD_ASSERT(batch.closed_step >= sender.closed_step, "a sender's batches arrive in order");
  KEYFOLD_ASSERT(batch.changes.empty() || batch.changes.front().step > sender.closed_step,
                 "a sender sends nothing for a step that it has closed");
  KEYFOLD_ASSERT(std::ranges::is_sorted(batch.changes, {}, &Change::step), "a batch is in step order");
  sender.closed_step = batch.closed_step;
  ++sender.batch_count;
  if (!batch.changes.empty()) sender.batches.push_back(std::move(batch));
  has_news_ = true;
}

void StepGate::rewind() {
  for (Sender& sender : senders_) sender.closed_step = kNoStep;
  for (SharedInput& input : shared_inputs_) input.closed_step = kNoStep;
}

bool StepGate::has_news() const {
  return has_news_ || std::ranges::any_of(shared_inputs_, [](const SharedInput& input) {
           return input.frontier->closed_step() != input.closed_step;
         });
}

// While a batch is on its way, there is still news, so the worker stays awake to take it.
void StepGate::follow(SharedInput& input) {
  const Step closed = input.frontier->closed_step();
  if (closed == input.closed_step) return;
  bool has_all = true;
  for (std::uint32_t shard = 0; shard < run_.plan.shard_count; ++shard) {
    Sender& sender = senders_[input.first_sender + shard];
    if (sender.batch_count >= input.frontier->batch_count(shard, shard_)) {
      sender.closed_step = std::max(sender.closed_step, closed);
    } else {
      has_all = false;
    }
  }
  if (has_all) input.closed_step = closed;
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
  for (SharedInput& input : shared_inputs_) follow(input);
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

// A radix sort, which is stable. Its digits are about as wide as the count: with many shards, each sees few steps.
void StepGate::sort_by_step(std::vector<Change>& ready) {
  const auto [first, last] = std::ranges::minmax_element(ready, {}, &Change::step);
  const Step first_step = first->step;
  const auto step_bits = static_cast<unsigned>(std::bit_width(last->step - first_step));
  const auto widest = static_cast<unsigned>(std::bit_width(ready.size())) + 2;
  const unsigned pass_count = (step_bits + widest - 1) / widest;
  const unsigned digit_bits = (step_bits + pass_count - 1) / pass_count;
  const std::size_t digit_count = std::size_t{1} << digit_bits;
  sorted_.resize(ready.size());
  for (unsigned shift = 0; shift < step_bits; shift += digit_bits) {
    const auto digit_of = [&](const Change& change) {
      return ((change.step - first_step) >> shift) & (digit_count - 1);
    };
    positions_.assign(digit_count + 1, 0);
    for (const Change& change : ready) ++positions_[digit_of(change) + 1];
    std::partial_sum(positions_.begin(), positions_.end(), positions_.begin());
    for (Change& change : ready) sorted_[positions_[digit_of(change)]++] = std::move(change);
    ready.swap(sorted_);
  }
}

}  // namespace keyfold
