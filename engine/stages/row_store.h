// One shard's keys of a table: which sources hold each, and which entries the next checkpoint must save.
//
// Owned by one worker. A key lives while any source holds it. A reset marks the keys it puts and then drops its
// source's hold on the rest, so unchanged keys cause no work downstream.
//
// Entry has, besides what KeyMap needs, a member `std::uint8_t reset_mark`. A saved entry is one bit per source, then
// what the table's stage encodes.
#pragma once

#include <algorithm>
#include <vector>

#include "engine/core/sorted_queue.h"
#include "engine/stages/stage.h"
#include "engine/state/state_map.h"
#include "engine/state/tape_queue.h"

namespace keyfold {

template <class Entry>
class RowStore {
 public:
  using Ref = Arena::Ref;

  RowStore(const ShardContext& context, std::uint32_t table, EntryCodec codec)
      : sources_(context.run.plan.tables[table].sources),
        holder_bytes_((sources_.size() + 7) / 8),
        keys_(context.store, context.store.prefix({Owner::Kind::kTable, table}), std::move(codec), holder_bytes_),
        vanished_(context.run.turn_budget),
        spilled_vanished_(context.store) {}

  [[nodiscard]] const StateMap<Entry>& keys() const { return keys_; }
  [[nodiscard]] StateMap<Entry>& keys() { return keys_; }
  [[nodiscard]] Entry& entry(Ref ref) const { return keys_.entry(ref); }
  [[nodiscard]] Ref find(std::string_view key, std::uint64_t hash) { return keys_.find(key, hash); }
  // A key that is new here has no holder.
  [[nodiscard]] Ref find_or_insert(std::string_view key, std::uint64_t hash) { return keys_.find_or_insert(key, hash); }
  void erase(Ref ref) {
    KEYFOLD_ASSERT(!is_held(ref), "a key lives while any source holds it");
    keys_.erase(ref);
  }

  // Holding, releasing and resetting are done for this source.
  void select_source(std::uint32_t source) {
    holder_ = static_cast<std::size_t>(std::ranges::find(sources_, source) - sources_.begin());
  }
  [[nodiscard]] Ref hold(std::string_view key, std::uint64_t hash) {
    const Ref ref = keys_.find_or_insert(key, hash);
    hold(ref);
    return ref;
  }
  // False if it held the key already.
  bool hold(Ref ref) {
    const bool is_new = !is_held_by_source(ref);
    if (is_new) mark_dirty(ref);
    holders_of(ref) |= holder_bit();
    keys_.entry(ref).reset_mark = is_resetting_ ? reset_mark_ : 0;
    return is_new;
  }
  // True if that was its last holder. The stage erases the key once it is done with it.
  [[nodiscard]] bool release(Ref ref) {
    KEYFOLD_ASSERT(is_held_by_source(ref), "a source releases only what it holds");
    holders_of(ref) &= static_cast<unsigned char>(~holder_bit());
    mark_dirty(ref);
    return !is_held(ref);
  }
  void release_for_all(Ref ref) {
    clear_holders(ref);
    mark_dirty(ref);
  }
  [[nodiscard]] bool is_held_by_source(Ref ref) const { return (holders_of(ref) & holder_bit()) != 0; }
  [[nodiscard]] bool is_held(Ref ref) const {
    const char* holders = keys_.spare(ref);
    for (std::size_t byte = 0; byte < holder_bytes_; ++byte) {
      if (holders[byte] != 0) return true;
    }
    return false;
  }

  // A reset that was never ended may have left its mark, so each has another.
  void begin_reset() {
    is_resetting_ = keys_.size() > 0;  // Nothing can vanish from an empty table.
    reset_mark_ = static_cast<std::uint8_t>((reset_mark_ % 255) + 1);
  }
  // Calls `on_unheld(Ref)` for each key that loses its last holder. False to be called again.
  template <class OnUnheld>
  [[nodiscard]] bool end_reset(WorkBudget& budget, OnUnheld on_unheld) {
    const auto note_if_vanished = [this](Ref ref) {
      std::uint8_t& mark = keys_.entry(ref).reset_mark;
      if (mark == reset_mark_) return;
      if (std::exchange(mark, 0) != 0) keys_.mark_changed(ref);
      if (is_held_by_source(ref)) vanished_.push(ref);
    };
    if (is_resetting_ && !keys_.scan(budget, note_if_vanished)) return false;
    is_resetting_ = false;
    const auto drop = [&](Ref ref) {
      if (ref != Arena::kNone && is_held_by_source(ref) && release(ref)) on_unheld(ref);
      return true;
    };
    // Sorted, they go in roughly the order they arrived in, rather than in hash order. A spill may list a key again, so
    // the tape comes last.
    return vanished_.drain(budget, [&](std::span<const Ref> upcoming) { drop(upcoming.front()); }) &&
           spilled_vanished_.drain(budget, [&](std::string_view key, char /*item*/) { return drop(keys_.find(key)); });
  }

  // The next checkpoint must save this entry.
  void mark_dirty(Ref ref) { keys_.mark_dirty(ref); }
  void spill() {
    vanished_.take_all([this](Ref ref) { spilled_vanished_.push(keys_.key(ref)); });
    keys_.spill();
  }
  void transfer(Serializer& serializer) { serializer(keys_, reset_mark_); }

  [[nodiscard]] std::string_view holders(Ref ref) const { return {keys_.spare(ref), holder_bytes_}; }
  void set_holders(Ref ref, WireReader& fields) { fields.raw(holder_bytes_).copy(keys_.spare(ref), holder_bytes_); }
  void clear_holders(Ref ref) { std::fill_n(keys_.spare(ref), holder_bytes_, '\0'); }
  // How a saved entry begins if no source holds its key.
  [[nodiscard]] std::string no_holders() const { return std::string(holder_bytes_, '\0'); }
  // About what an entry takes in a checkpoint, besides its key and the stage's part.
  [[nodiscard]] std::size_t saved_bytes_per_key() const { return holder_bytes_ + 2; }

 private:
  [[nodiscard]] unsigned char& holders_of(Ref ref) const {
    KEYFOLD_ASSERT(holder_ < sources_.size(), "a source writes only to the tables that the plan gives it");
    return reinterpret_cast<unsigned char*>(keys_.spare(ref))[holder_ / 8];
  }
  [[nodiscard]] unsigned char holder_bit() const { return static_cast<unsigned char>(1U << (holder_ % 8)); }

  const std::vector<std::uint32_t>& sources_;
  const std::size_t holder_bytes_;
  StateMap<Entry> keys_;
  std::size_t holder_ = 0;  // The selected source, among `sources_`.

  bool is_resetting_ = false;
  std::uint8_t reset_mark_ = 0;
  SortedQueue<Ref> vanished_;
  TapeQueue<> spilled_vanished_;
};

}  // namespace keyfold
