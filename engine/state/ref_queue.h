// The entries of a StateMap that an open step has yet to deal with, in the order listed. Owned by one worker.
//
// Item has a member `Arena::Ref ref`. No listed entry is erased before its turn.
#pragma once

#include <algorithm>
#include <limits>

#include "engine/core/arena.h"
#include "engine/core/assert.h"
#include "engine/core/hash.h"
#include "engine/state/serializer.h"
#include "engine/state/tape_queue.h"

namespace keyfold {

struct ListedRef {
  Arena::Ref ref = Arena::kNone;
};

template <class Item = ListedRef>
class RefQueue {
 public:
  explicit RefQueue(ShardStore& store) : spilled_(store) {}

  void push(const Item& item) { items_.push_back(item); }
  // Null unless the item so far ahead of the one being visited is in memory.
  [[nodiscard]] const Item* upcoming(std::size_t distance) const {
    return next_ + distance < items_.size() ? &items_[next_ + distance] : nullptr;
  }

  // Calls `visit(const Item&)` for each, which gives false to get the same one again later. True once it is empty.
  template <class Map, class Visit>
  [[nodiscard]] bool drain(Map& map, WorkBudget& budget, Visit visit) {
    if (!spilled_.empty() && !drain_spilled(map, budget, visit)) return false;
    for (; next_ < items_.size(); ++next_, budget.spend()) {
      if (budget.is_spent()) return false;
      map.mark_changed(items_[next_].ref);
      if (!visit(items_[next_])) return false;
    }
    items_.clear();
    next_ = 0;
    return true;
  }

  // Before the map is spilled.
  template <class Map>
  void spill(const Map& map) {
    for (; next_ < items_.size(); ++next_) spilled_.push(map.key(items_[next_].ref), items_[next_]);
    release_memory(items_);
    next_ = 0;
  }

 protected:
  CountedVector<Item> items_;

 private:
  template <class Map, class Visit>
  [[gnu::noinline]] bool drain_spilled(Map& map, WorkBudget& budget, Visit visit) {
    return spilled_.drain(budget, [&](std::string_view key, Item item) {
      item.ref = map.find(key, hash_of(key));
      KEYFOLD_ASSERT(item.ref != Arena::kNone, "a listed entry stays until its turn");
      return visit(item);
    });
  }

  std::size_t next_ = 0;
  TapeQueue<Item> spilled_;
};

// In an entry: whether, and where, the open step has listed it.
struct TouchMark {
  [[nodiscard]] bool is_in_memory() const { return place != 0 && place != kSpilled; }
  void transfer(Serializer& serializer) {
    if (serializer.pass(place != 0) && serializer.is_reading()) place = kSpilled;
  }

  static constexpr std::uint32_t kSpilled = std::numeric_limits<std::uint32_t>::max();
  std::uint32_t place = 0;  // From 1.
};

struct Touch {
  Arena::Ref ref = Arena::kNone;
  std::uint64_t ordinal = 0;  // The least of its changes', as far as they came before a spill.
};

// Lists each entry once.
class TouchQueue : public RefQueue<Touch> {
 public:
  using RefQueue::RefQueue;

  void touch(TouchMark& mark, Arena::Ref ref, std::uint64_t ordinal) {
    if (mark.place == 0) {
      push({ref, ordinal});
      mark.place = static_cast<std::uint32_t>(items_.size());
    } else if (mark.place != TouchMark::kSpilled) {
      items_[mark.place - 1].ordinal = std::min(items_[mark.place - 1].ordinal, ordinal);
    }
  }
  void prefetch(TouchMark mark) const {
    if (mark.is_in_memory()) prefetch_line_to_write(&items_[mark.place - 1]);
  }
};

}  // namespace keyfold
