// Keys by time, earliest first. Owned by one worker.
//
// A feed's times mostly rise, and those cost a push and a pop of a plain queue. Only the rest go through a heap.
#pragma once

#include <algorithm>
#include <deque>
#include <functional>
#include <span>
#include <vector>

#include "engine/core/arena.h"
#include "engine/steps/stamp.h"

namespace keyfold {

class ExpiryQueue {
 public:
  struct Item {
    EventTime time;
    Arena::Ref ref;
    friend auto operator<=>(const Item&, const Item&) = default;
  };

  [[nodiscard]] std::size_t size() const { return rising_.size() + heap_.size(); }
  [[nodiscard]] std::size_t size_bytes() const { return (rising_.size() + heap_.capacity()) * sizeof(Item); }
  // The greatest time there is, if it is empty.
  [[nodiscard]] EventTime earliest() const { return earliest_; }
  // What will probably be popped after so many others, or kNone.
  [[nodiscard]] Arena::Ref upcoming(std::size_t distance) const {
    return distance < rising_.size() ? rising_[distance].ref : Arena::kNone;
  }

  // The same for the first few that came out of order.
  [[nodiscard]] std::span<const Item> upcoming_late() const {
    return std::span(heap_).first(std::min<std::size_t>(heap_.size(), 3));
  }

  void push(Item item) {
    earliest_ = std::min(earliest_, item.time);
    if (rising_.empty() || item.time >= rising_.back().time) {
      rising_.push_back(item);
    } else {
      heap_.push_back(item);
      std::ranges::push_heap(heap_, std::greater{}, &Item::time);
    }
  }

  Item pop() {
    const bool is_rising = !rising_.empty() && rising_.front().time == earliest_;
    const Item item = is_rising ? rising_.front() : heap_.front();
    if (is_rising) {
      rising_.pop_front();
    } else {
      std::ranges::pop_heap(heap_, std::greater{}, &Item::time);
      heap_.pop_back();
    }
    find_earliest();
    return item;
  }

  // Leaves one of each item that `is_wanted`.
  template <class IsWanted>
  void keep_only(IsWanted is_wanted) {
    std::ranges::copy(rising_, std::back_inserter(heap_));
    std::erase_if(heap_, std::not_fn(is_wanted));
    std::ranges::sort(heap_);
    rising_.assign(heap_.begin(), std::ranges::unique(heap_).begin());
    release_memory(heap_);
    find_earliest();
  }

  // In no order.
  [[nodiscard]] CountedVector<Item> take_all() {
    std::ranges::copy(rising_, std::back_inserter(heap_));
    return std::exchange(*this, {}).heap_;
  }

 private:
  void find_earliest() {
    earliest_ = rising_.empty() ? std::numeric_limits<EventTime>::max() : rising_.front().time;
    if (!heap_.empty()) earliest_ = std::min(earliest_, heap_.front().time);
  }

  std::deque<Item, Counting<Item>> rising_;
  CountedVector<Item> heap_;
  EventTime earliest_ = std::numeric_limits<EventTime>::max();
};

}  // namespace keyfold
