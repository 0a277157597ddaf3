// One shard's way to the store and to the checkpoints. Owned by that shard.
//
// Until the first spill, the store is not used, and a checkpoint saves the rows and ledgers that changed. From then on
// the store has every operator's state, and a checkpoint saves what was put in it, or else keeps the store as it is.
//
// A key is an owner (4 bytes), one of its parts (2), a shard (2), and then the entry's own key. A value begins with
// what a checkpoint would have saved of the entry, so that other workers or another plan can still load it.
#pragma once

#include <cstdint>
#include <optional>
#include <string>

#include "engine/checkpoint.h"
#include "engine/core/wire.h"
#include "engine/state/memory_budget.h"
#include "engine/state/owners.h"
#include "engine/store.h"

namespace keyfold {

// The least key after all that begin so.
[[nodiscard]] std::string end_of_prefix(std::string prefix);

inline constexpr std::size_t kStorePrefixBytes = 8;
// Its entries go by row number, and what was saved of each is followed by the key that it was saved under.
inline constexpr std::uint16_t kNumberedPart = 0xFFFF;

class ShardStore {
 public:
  // `checkpointer` is null if no state is kept.
  ShardStore(Store& store, MemoryBudget& budget, Checkpointer* checkpointer, std::uint32_t shard,
             std::size_t state_bytes);

  [[nodiscard]] bool is_spilled() const { return is_spilled_; }
  void note_spilled() { is_spilled_ = true; }
  // Null unless checkpoints are of saved entries.
  [[nodiscard]] Checkpointer* entry_checkpointer() const { return is_spilled_ ? nullptr : checkpointer_; }
  // A larger set has an entry for each member, so that no entry outgrows memory.
  [[nodiscard]] std::size_t max_inline_members() const { return max_inline_members_; }
  [[nodiscard]] std::size_t page_bytes() const { return page_bytes_; }

  [[nodiscard]] std::string prefix(Owner owner, std::uint16_t part = 0) const;
  [[nodiscard]] std::uint64_t& set_count() { return set_count_; }

  // See Store.
  [[nodiscard]] bool get(std::string_view key, std::string& value) { return store_.get(key, value); }
  void prefetch(std::string_view prefix, std::string_view key) {
    store_.prefetch(prefetched_.assign(prefix).append(key));
  }
  void put(std::string_view key, std::string_view value);
  void put_sorted(std::size_t count, const std::function<void(const Store::Put&)>& write);
  void scan(std::string_view first, std::string_view end, Store::Direction direction, const Store::Visit& visit) {
    store_.scan(first, end, direction, visit);
  }
  [[nodiscard]] std::unique_ptr<Tape> make_tape() { return store_.make_tape(); }

  // An entry in memory has come to differ from the store's.
  void count_change() { ++change_count_; }
  // About what the next checkpoint would add to the state log.
  [[nodiscard]] std::uint64_t changed_bytes() const;
  void end_spill() { change_count_ = 0; }
  // The stages save between these two.
  void begin_checkpoint(Saving saving);
  void end_checkpoint();

 private:
  [[nodiscard]] bool is_logging() const {
    return checkpointer_ != nullptr && (saving_ ? saving_ != Saving::kSnapshot : !budget_.has_unlogged_writes());
  }
  void write_log();

  Store& store_;
  MemoryBudget& budget_;
  Checkpointer* checkpointer_;
  const std::uint32_t shard_;
  const std::size_t max_inline_members_;
  const std::size_t page_bytes_;
  bool is_spilled_ = false;
  std::optional<Saving> saving_;  // During a checkpoint.
  std::uint64_t set_count_ = 0;
  std::uint64_t change_count_ = 0;
  std::uint64_t written_count_ = 0;
  std::uint64_t written_bytes_ = 0;
  std::string prefetched_;
  ByteBuffer log_;  // What was put since the last checkpoint.
};

}  // namespace keyfold
