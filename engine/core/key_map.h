// A flat hash table from key bytes to an Entry, built for batches that prefetch ahead.
//
// Owned by one worker; not thread-safe. Callers pass hash_of(key), computed once by whoever
// decoded the key. A lookup touches two cache lines: an 8-byte slot (linear probing), and a record
// of Entry, spare bytes and key. A Ref stays valid until its key is erased.
//
// Entry has a member `std::uint16_t key_size`, which the map sets.
#pragma once

#include <cstdint>
#include <cstring>
#include <new>
#include <string_view>
#include <type_traits>
#include <vector>

#include "engine/core/arena.h"
#include "engine/core/assert.h"
#include "engine/core/copy_bytes.h"
#include "engine/core/hash.h"
#include "engine/core/prefetch.h"
#include "engine/core/work_budget.h"

namespace keyfold {

inline constexpr std::size_t kMaxKeyBytes = std::size_t{32} << 10;

template <class Entry>
class KeyMap {
 public:
  using Ref = Arena::Ref;
  static constexpr Ref kNone = Arena::kNone;

  // Each record gets `spare_bytes` zeroed bytes, for what is sized only at run time. After an erase
  // they stay readable, and keep their value until another key gets the same Ref.
  explicit KeyMap(std::size_t spare_bytes = 0) : key_offset_(sizeof(Entry) + spare_bytes), slots_(kMinSlots) {}
  KeyMap(const KeyMap&) = delete;
  KeyMap& operator=(const KeyMap&) = delete;
  ~KeyMap() {
    if constexpr (!std::is_trivially_destructible_v<Entry>) for_each([this](Ref ref) { entry(ref).~Entry(); });
  }

  // Of two with as many spare bytes.
  void swap(KeyMap& other) noexcept {
    std::swap(slots_, other.slots_);
    std::swap(arena_, other.arena_);
    std::swap(size_, other.size_);
    std::swap(key_bytes_, other.key_bytes_);
  }

  [[nodiscard]] Entry& entry(Ref ref) const { return *std::launder(reinterpret_cast<Entry*>(arena_.at(ref))); }
  [[nodiscard]] char* spare(Ref ref) const { return arena_.at(ref) + sizeof(Entry); }
  [[nodiscard]] std::string_view key(Ref ref) const { return {arena_.at(ref) + key_offset_, entry(ref).key_size}; }
  [[nodiscard]] std::size_t size() const { return size_; }
  [[nodiscard]] std::size_t key_bytes() const { return key_bytes_; }
  [[nodiscard]] std::size_t size_bytes() const { return arena_.size_bytes() + (slots_.size() * sizeof(Slot)); }

  [[nodiscard]] Ref find(std::string_view wanted, std::uint64_t hash) const { return slots_[probe(wanted, hash)].ref; }

  [[nodiscard]] Ref find_or_insert(std::string_view wanted, std::uint64_t hash) {
    KEYFOLD_ASSERT(hash == hash_of(wanted), "a key comes with its own hash");
    Slot& slot = slots_[probe(wanted, hash)];
    if (slot.ref != kNone) return slot.ref;
    const Ref ref = arena_.allocate(key_offset_ + wanted.size());
    (new (arena_.at(ref)) Entry{})->key_size = static_cast<std::uint16_t>(wanted.size());
    std::memset(spare(ref), 0, key_offset_ - sizeof(Entry));
    copy_bytes(arena_.at(ref) + key_offset_, wanted);
    slot = {static_cast<std::uint32_t>(hash), ref};
    key_bytes_ += wanted.size();
    if (++size_ * 4 > slots_.size() * 3) rehash(slots_.size() * 2);
    return ref;
  }

  void erase(Ref ref) {
    const std::size_t record_bytes = key_offset_ + key(ref).size();
    key_bytes_ -= key(ref).size();
    std::size_t hole = hash_of(key(ref)) & mask();
    while (slots_[hole].ref != ref) hole = (hole + 1) & mask();
    // Later slots shift back, so churn leaves no tombstones to lengthen probes.
    for (std::size_t next = (hole + 1) & mask(); slots_[next].ref != kNone; next = (next + 1) & mask()) {
      if (((next - slots_[next].tag) & mask()) >= ((next - hole) & mask())) {
        slots_[hole] = slots_[next];
        hole = next;
      }
    }
    slots_[hole] = {};
    entry(ref).~Entry();
    arena_.free(ref, record_bytes);
    if (--size_ * 8 < slots_.size() && slots_.size() > kMinSlots) rehash(slots_.size() / 2);
  }

  // `visit(Ref)` must not insert or erase.
  template <class Visit>
  void for_each(Visit visit) const {
    for (const Slot& slot : slots_) {
      if (slot.ref != kNone) visit(slot.ref);
    }
  }

  // The same over several turns, between which the map must not change either. False if it had to stop. `next_slot`
  // is 0 at the start, and again at the end.
  template <class Visit>
  [[nodiscard]] bool scan(std::size_t& next_slot, WorkBudget& budget, Visit visit) const {
    const bool is_done = budget.walk(next_slot, slots_.size(), [&](std::size_t index) {
      if (slots_[index].ref != kNone) visit(slots_[index].ref);
    });
    if (is_done) next_slot = 0;
    return is_done;
  }

  // Like scan(), but the map may change between calls. Every key that stays is visited, unless it is rehashed. That is
  // because it stops only at an empty slot, and an erase moves no key back past the slot that its hash names.
  template <class HasBudget, class Visit>
  [[nodiscard]] bool sweep(std::size_t& next_slot, HasBudget has_budget, Visit visit) const {
    for (;; ++next_slot) {
      const Ref ref = slots_[next_slot & mask()].ref;
      if (ref == kNone && (next_slot >= slots_.size() || !has_budget())) return next_slot >= slots_.size();
      if (const Ref upcoming = slots_[(next_slot + 16) & mask()].ref; upcoming != kNone)
        prefetch_line(arena_.at(upcoming));
      if (ref != kNone) visit(ref);
    }
  }
  [[nodiscard]] std::uint64_t rehash_count() const { return rehash_count_; }

  void prefetch_slot(std::uint64_t hash) const { prefetch_line(&slots_[hash & mask()]); }

  // The record that probably has this hash, found without touching it.
  [[nodiscard]] Ref guess(std::uint64_t hash) const {
    std::size_t index = hash & mask();
    while (slots_[index].ref != kNone && slots_[index].tag != static_cast<std::uint32_t>(hash)) {
      index = (index + 1) & mask();
    }
    return slots_[index].ref;
  }

  void prefetch_record(std::uint64_t hash) const {
    if (const Ref ref = guess(hash); ref != kNone) {
      prefetch_line(arena_.at(ref));
      prefetch_line(arena_.at(ref) + 64);
    }
  }

 private:
  struct Slot {
    std::uint32_t tag = 0;  // The hash's low half: enough to rehash without reading keys.
    Ref ref = kNone;
  };
  static constexpr std::size_t kMinSlots = 16;

  [[nodiscard]] std::size_t mask() const { return slots_.size() - 1; }

  // The key's slot, or the empty one where it belongs.
  [[nodiscard]] std::size_t probe(std::string_view wanted, std::uint64_t hash) const {
    for (std::size_t index = hash & mask();; index = (index + 1) & mask()) {
      const Slot& slot = slots_[index];
      if (slot.ref == kNone || (slot.tag == static_cast<std::uint32_t>(hash) && key(slot.ref) == wanted)) return index;
    }
  }

  void rehash(std::size_t slot_count) {
    ++rehash_count_;
    CountedVector<Slot> old(slot_count);
    old.swap(slots_);
    for (const Slot& slot : old) {
      if (slot.ref == kNone) continue;
      std::size_t index = slot.tag & mask();
      while (slots_[index].ref != kNone) index = (index + 1) & mask();
      slots_[index] = slot;
    }
  }

  std::size_t key_offset_;
  CountedVector<Slot> slots_;
  Arena arena_;
  std::size_t size_ = 0;
  std::size_t key_bytes_ = 0;
  std::uint64_t rehash_count_ = 0;
};

}  // namespace keyfold
