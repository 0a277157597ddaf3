// How far all shards have closed the steps of one operator's input that crosses between shards.
//
// Thread-safe. If each sender told each receiver, a step would cost the square of the workers. Here the last sender to
// close a step wakes the receivers, once. That news can overtake a batch, so batches are counted: a sender has closed a
// step, for one receiver, only when all that it has counted have arrived.
#pragma once

#include <algorithm>
#include <atomic>
#include <cstdint>
#include <mutex>
#include <utility>
#include <vector>

#include "engine/steps/decoded_chunk.h"

namespace keyfold {

class Frontier {
 public:
  explicit Frontier(std::size_t shard_count)
      : steps_(shard_count, kNoStep), slowest_count_(shard_count), batch_counts_(shard_count * shard_count) {}

  [[nodiscard]] Step closed_step() const { return closed_step_.load(); }
  // The sender's batches up to this step, which is later than its last, have been counted. True if it was the slowest.
  [[nodiscard]] bool close(std::uint32_t sender, Step step) {
    const std::lock_guard lock(mutex_);
    if (std::exchange(steps_[sender], step) != closed_step() || --slowest_count_ > 0) return false;
    const Step closed = std::ranges::min(steps_);
    slowest_count_ = static_cast<std::size_t>(std::ranges::count(steps_, closed));
    closed_step_.store(closed);
    return true;
  }

  // While all are at rest.
  void rewind() {
    std::ranges::fill(steps_, kNoStep);
    slowest_count_ = steps_.size();
    closed_step_ = kNoStep;
  }

  // A sender counts a batch and then looks at closed_step(). A receiver looks at that and then at the counts. So for
  // a batch that can be applied, either the sender knows to wake the receiver, or the receiver knows to wait for it.
  void count_batch(std::uint32_t sender, std::uint32_t receiver) { ++batch_counts_[place_of(sender, receiver)]; }
  [[nodiscard]] std::uint64_t batch_count(std::uint32_t sender, std::uint32_t receiver) const {
    return batch_counts_[place_of(sender, receiver)].load();
  }

 private:
  [[nodiscard]] std::size_t place_of(std::uint32_t sender, std::uint32_t receiver) const {
    return (receiver * steps_.size()) + sender;
  }

  std::mutex mutex_;
  std::vector<Step> steps_;  // By sender.
  std::size_t slowest_count_;
  std::atomic<Step> closed_step_{kNoStep};
  std::vector<std::atomic<std::uint64_t>> batch_counts_;
};

}  // namespace keyfold
