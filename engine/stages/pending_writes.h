// A plain feed's writes in the open step: the latest for each key, in the order first touched. Owned by its stage.
//
// Entry has a member `std::uint32_t pending`: one more than the key's place here, or 0. A write is spilled with its
// entry, and comes back with it; only its key then waits on a tape.
#pragma once

#include <string_view>

#include "engine/state/state_map.h"
#include "engine/state/tape_queue.h"

namespace keyfold {

struct PendingWrite {
  Arena::Ref ref = Arena::kNone;  // kNone once withdrawn.
  bool is_on_tape = false;
  Digest digest{};
  std::string_view value{};  // In the chunk, in the key's row or in `copy`. Empty if gone or hidden.
  ByteBuffer copy{};
};

template <class Entry>
class PendingWrites {
 public:
  using Ref = Arena::Ref;

  PendingWrites(ShardStore& store, StateMap<Entry>& keys) : keys_(keys), spilled_(store) {}

  [[nodiscard]] std::size_t copied_bytes() const { return copied_bytes_; }
  [[nodiscard]] std::size_t size_bytes() const { return (writes_.capacity() * sizeof(PendingWrite)) + copied_bytes_; }

  // Null if the key has none.
  [[nodiscard]] const PendingWrite* find(Ref ref) const {
    const std::uint32_t place = keys_.entry(ref).pending;
    return place == 0 ? nullptr : &writes_[place - 1];
  }
  PendingWrite& find_or_add(Ref ref) {
    std::uint32_t& place = keys_.entry(ref).pending;
    if (place == 0) {
      writes_.emplace_back().ref = ref;
      place = static_cast<std::uint32_t>(writes_.size());
    }
    return writes_[place - 1];
  }

  void keep_copy(PendingWrite& write, std::string_view value) {
    copied_bytes_ += value.size() - write.copy.size();
    write.copy.clear();
    if (write.copy.capacity() <= value.size() || value.empty()) {
      count_freed(std::exchange(write.copy, {}).capacity());
      // Doubling would waste up to half of a long window's memory.
      if (!value.empty()) std::ignore = write.copy.room(value.size() + (value.size() / 16));
      count_allocated(write.copy.capacity());
    }
    write.copy.append(value);
    write.value = write.copy.view();
  }

  void withdraw(Ref ref) {
    const std::uint32_t place = std::exchange(keys_.entry(ref).pending, 0);
    if (place == 0) return;
    keep_copy(writes_[place - 1], {});
    writes_[place - 1].ref = Arena::kNone;
    if (++withdrawn_count_ * 2 > writes_.size()) compact();
  }

  // Calls `publish(Ref, const PendingWrite&)` for each, when its key no longer has it. False to be called again.
  template <class Publish>
  [[nodiscard]] bool drain(WorkBudget& budget, Publish publish) {
    const auto take = [&](PendingWrite& write) {
      if (write.ref == Arena::kNone) return;
      budget.spend_bytes(write.value.size());
      keys_.entry(write.ref).pending = 0;
      publish(std::exchange(write.ref, Arena::kNone), write);
      if (write.copy.capacity() > 0) keep_copy(write, {});
    };
    const auto take_spilled = [&](std::string_view key, char /*item*/) {
      if (const Ref ref = keys_.find(key); ref != Arena::kNone && find(ref) != nullptr) take(find_or_add(ref));
      return true;
    };
    if ((!spilled_.empty() && !spilled_.drain(budget, take_spilled)) ||
        !budget.walk(taken_count_, writes_.size(), [&](std::size_t index) { take(writes_[index]); }))
      return false;
    constexpr std::size_t kMaxIdleCapacity = 1 << 16;
    writes_.clear();
    if (writes_.capacity() > kMaxIdleCapacity) writes_.shrink_to_fit();
    taken_count_ = withdrawn_count_ = 0;
    return true;
  }

  // `spill_keys` spills the map.
  template <class SpillKeys>
  void spill(SpillKeys spill_keys) {
    for (const PendingWrite& write : writes_) {
      if (write.ref != Arena::kNone && !write.is_on_tape) spilled_.push(keys_.key(write.ref));
    }
    spill_keys();
    for (PendingWrite& write : writes_) keep_copy(write, {});
    release_memory(writes_);
    taken_count_ = withdrawn_count_ = 0;
  }

 private:
  void compact() {
    KEYFOLD_ASSERT(taken_count_ == 0, "no write comes while its step is closing");
    std::erase_if(writes_, [](const PendingWrite& write) { return write.ref == Arena::kNone; });
    std::uint32_t place = 0;
    for (const PendingWrite& write : writes_) keys_.entry(write.ref).pending = ++place;
    withdrawn_count_ = 0;
  }

  StateMap<Entry>& keys_;
  CountedVector<PendingWrite> writes_;
  TapeQueue<> spilled_;
  std::size_t taken_count_ = 0;
  std::size_t withdrawn_count_ = 0;
  std::size_t copied_bytes_ = 0;
};

}  // namespace keyfold
