// Says when a run's state has outgrown its memory. Thread-safe.
//
// Every shard then *spills*: it writes what has changed to the store, and forgets all that it holds. That is as good
// as evicting the least recently used to within a small factor, and it costs nothing while the state fits.
#pragma once

#include <algorithm>
#include <atomic>
#include <cstdint>
#include <cstdlib>
#include <utility>

#include "engine/core/counted.h"

namespace keyfold {

class MemoryBudget {
 public:
  explicit MemoryBudget(std::size_t limit_bytes)
      : limit_bytes_(static_cast<std::int64_t>(limit_bytes)), threshold_bytes_(limit_bytes_.load()) {
    counted_bytes = 0;
  }

  // Takes in what the calling thread has counted. True if that calls for another spill.
  [[nodiscard]] bool report() {
    return std::abs(counted_bytes) > std::min<std::int64_t>(limit_bytes_ >> 10, 256 << 10) && report_all();
  }
  // The same, however little that is.
  [[nodiscard]] bool report_all() {
    const std::int64_t used_bytes = add_counted();
    std::int64_t threshold = threshold_bytes_;
    if (used_bytes <= threshold || !threshold_bytes_.compare_exchange_strong(threshold, used_bytes + headroom_bytes()))
      return false;
    ++spill_count_;
    return true;
  }
  // The store now needs its share of the memory. What is in flight cannot be spilled, and must not cause one spill
  // after another.
  void report_spill() {
    has_spilled_ = true;
    threshold_bytes_ = std::max(limit_bytes_ / 8 * 5, add_counted() + headroom_bytes());
  }

  void set_limit(std::size_t limit_bytes) {
    limit_bytes_ = static_cast<std::int64_t>(limit_bytes);
    threshold_bytes_ = has_spilled_ ? limit_bytes_ / 8 * 5 : limit_bytes_.load();
  }

  [[nodiscard]] bool has_spilled() const { return has_spilled_; }
  [[nodiscard]] std::uint64_t spill_count() const { return spill_count_; }
  [[nodiscard]] std::uint64_t used_bytes() const { return std::max<std::int64_t>(used_bytes_, 0); }

  // The store has been changed in a way that the state log does not show, so the next checkpoint must keep all of it.
  [[nodiscard]] bool has_unlogged_writes() const { return has_unlogged_writes_; }
  void set_has_unlogged_writes(bool has_any) { has_unlogged_writes_ = has_any; }

 private:
  std::int64_t add_counted() { return used_bytes_ += std::exchange(counted_bytes, 0); }
  [[nodiscard]] std::int64_t headroom_bytes() const { return limit_bytes_ / 8; }

  std::atomic<std::int64_t> limit_bytes_;
  std::atomic<std::int64_t> threshold_bytes_;
  std::atomic<std::uint64_t> spill_count_{0};
  std::atomic<bool> has_spilled_{false};
  std::atomic<bool> has_unlogged_writes_{false};
  alignas(64) std::atomic<std::int64_t> used_bytes_{0};
};

}  // namespace keyfold
