// A stage's entries by key: in memory while they fit, and after that in the store, with memory as a cache.
//
// Owned by one worker. A Ref stays valid until its key is erased or the map is spilled, which happens only between
// turns. So a stage that keeps Refs from one turn to the next turns them into keys first; see RefQueue.
//
// Once the shard has spilled, an entry that is looked up counts as changed.
#pragma once

#include <algorithm>
#include <functional>
#include <optional>
#include <string>

#include "engine/core/key_map.h"
#include "engine/state/saved_entries.h"
#include "engine/state/serializer.h"

namespace keyfold {

// How a map's entries become bytes, and come back. Any of the functions may be null.
struct EntryCodec {
  // For entries that cannot be computed again. `save` appends what a checkpoint keeps, which may be nothing.
  SavedEntries* saved = nullptr;
  std::function<void(Arena::Ref, ByteBuffer&)> save{};
  std::function<void(Arena::Ref, WireReader)> load{};
  // All else. It comes after `load`.
  std::function<void(Arena::Ref, Serializer&)> transfer{};
  // Takes back what `load` did outside the entry.
  std::function<void(Arena::Ref)> unload{};
};

template <class Entry>
class StateMap : private KeyMap<Entry> {
  using Cache = KeyMap<Entry>;

 public:
  using Ref = Arena::Ref;
  using Cache::entry;
  using Cache::guess;
  using Cache::key;
  using Cache::key_bytes;
  using Cache::prefetch_record;
  using Cache::prefetch_slot;
  using Cache::size_bytes;
  using Cache::spare;

  StateMap(ShardStore& store, std::string prefix, EntryCodec codec, std::size_t spare_bytes = 0)
      : Cache(spare_bytes + 1),
        store_(store),
        prefix_(std::move(prefix)),
        codec_(std::move(codec)),
        flags_offset_(spare_bytes) {}

  // With those that are only in the store.
  [[nodiscard]] std::uint64_t size() const { return Cache::size() + uncached_count_; }
  [[nodiscard]] std::uint64_t cached_count() const { return Cache::size(); }
  // About what the others would take in a checkpoint.
  [[nodiscard]] std::uint64_t uncached_bytes() const { return uncached_count_ * mean_saved_bytes_; }

  [[nodiscard]] Ref find(std::string_view wanted, std::uint64_t hash) {
    const Ref ref = Cache::find(wanted, hash);
    return store_.is_spilled() ? fetch(ref, wanted, hash) : ref;
  }
  [[nodiscard]] Ref find_or_insert(std::string_view wanted, std::uint64_t hash) {
    if (store_.is_spilled()) [[unlikely]]
      return fetch_or_insert(wanted, hash);
    return Cache::find_or_insert(wanted, hash);
  }
  void erase(Ref ref) {
    if (codec_.saved != nullptr) codec_.saved->erase(key(ref));
    discard(ref);
  }
  // The same, but what a checkpoint has saved under the key stays.
  void discard(Ref ref) {
    if ((std::exchange(flags(ref), 0) & kIsStored) != 0) store_.put(store_key(key(ref)), {});
    Cache::erase(ref);
  }
  void erase_all() {
    if (codec_.saved != nullptr) Cache::for_each([this](Ref ref) { codec_.saved->erase(key(ref)); });
    if (store_.is_spilled()) {
      scan_store({}, [this](std::string_view stored_key, std::string_view /*value*/) {
        store_.put(store_key(stored_key), {});
        return true;
      });
    }
    forget_cache();
    uncached_count_ = 0;
  }

  void prefetch(std::uint64_t hash, bool has_slot) const { has_slot ? prefetch_record(hash) : prefetch_slot(hash); }
  [[nodiscard]] bool has_uncached() const { return uncached_count_ > 0; }
  void prefetch_stored(std::string_view wanted, std::uint64_t hash) const {
    if (guess(hash) == Arena::kNone) store_.prefetch(prefix_, wanted);
  }

  // The next checkpoint must save this entry.
  void mark_dirty(Ref ref) {
    if (store_.is_spilled() || (codec_.saved != nullptr && codec_.saved->is_on())) list_dirty(ref);
  }
  // The same for a change that only the store keeps.
  void mark_changed(Ref ref) {
    if (store_.is_spilled()) list_dirty(ref);
  }
  [[nodiscard]] bool is_dirty(Ref ref) const { return (flags(ref) & kIsDirty) != 0; }

  // Calls `visit(Ref)` for each entry, over several turns between which no key may be inserted or erased. False if it
  // had to stop. A spill may make it visit an entry again.
  template <class Visit>
  [[nodiscard]] bool scan(WorkBudget& budget, Visit visit) {
    if (!store_.is_spilled()) return Cache::scan(next_slot_, budget, visit);
    if (!next_key_) write_back();
    const std::string first = std::exchange(next_key_, std::nullopt).value_or("");
    scan_store(first, [&](std::string_view stored_key, std::string_view value) {
      if (budget.is_spent()) {
        next_key_ = stored_key;
        return false;
      }
      const std::uint64_t hash = hash_of(stored_key);
      const Ref ref = Cache::find(stored_key, hash);
      visit(ref != Arena::kNone ? ref : load(stored_key, hash, value));
      budget.spend();
      budget.spend_bytes(value.size());
      return true;
    });
    return !next_key_;
  }
  // The same in one go, for a `visit` that changes no entry and keeps no Ref.
  template <class Visit>
  void for_each(Visit visit) {
    Cache::for_each(visit);
    if (uncached_count_ == 0) return;
    scan_store({}, [&](std::string_view stored_key, std::string_view value) {
      const std::uint64_t hash = hash_of(stored_key);
      if (Cache::find(stored_key, hash) != Arena::kNone) return true;
      const Ref ref = load(stored_key, hash, value);
      visit(ref);
      if (codec_.unload) codec_.unload(ref);
      Cache::erase(ref);
      ++uncached_count_;
      return true;
    });
  }

  // For the keys that a stage has listed.
  [[nodiscard]] Ref find(std::string_view wanted) { return find(wanted, hash_of(wanted)); }

  void spill() {
    if (!std::exchange(has_spilled_, true)) Cache::for_each([this](Ref ref) { list_dirty(ref); });
    write_back();
    uncached_count_ = size();
    forget_cache();
  }
  // Gives back the memory of erased entries, and makes every Ref invalid.
  void compact() {
    Cache old(flags_offset_ + 1);
    old.swap(*this);
    release_memory(dirty_);
    old.for_each([&](Ref from) {
      const Ref ref = Cache::find_or_insert(old.key(from), hash_of(old.key(from)));
      entry(ref) = std::move(old.entry(from));
      std::copy_n(old.spare(from), flags_offset_ + 1, spare(ref));
      if (is_dirty(ref)) dirty_.push_back(ref);
    });
    copy_.next_slot = 0;
  }

  // Between the begin() and end() of its SavedEntries.
  void save(Save& save) {
    if (store_.is_spilled()) return write_back();
    if (codec_.saved == nullptr) return;
    if (save.is_everything()) {
      dirty_.clear();
      Cache::for_each([this](Ref ref) { dirty_.push_back(ref); });
      std::ranges::sort(dirty_);  // Memory order is much faster to walk than hash order.
    }
    for (const Ref ref : dirty_) {
      if (take_dirty(ref) || save.is_everything()) codec_.saved->add(key(ref), payload_of(ref), save);
    }
    release_memory(dirty_);
    if (save.is_copying()) copy_some(save);
  }
  // What a restart needs besides the store's entries.
  void transfer(Serializer& serializer) {
    const std::uint64_t count = serializer.pass(size());
    serializer(mean_saved_bytes_);
    if (!serializer.is_reading()) return;
    uncached_count_ = count;
    has_spilled_ = true;
  }

 private:
  static constexpr std::uint8_t kIsDirty = 1;
  static constexpr std::uint8_t kIsStored = 2;

  // How far a copy of all entries has come.
  struct Copy {
    std::size_t next_slot = 0;
    std::uint64_t rehash_count = 0;
    bool is_whole = false;
  };

  // In the spare bytes rather than in Entry, so that `dirty_` may keep the Ref of an erased key.
  [[nodiscard]] std::uint8_t& flags(Ref ref) const {
    return reinterpret_cast<std::uint8_t*>(spare(ref))[flags_offset_];
  }
  void list_dirty(Ref ref) {
    if (is_dirty(ref)) return;
    flags(ref) |= kIsDirty;
    dirty_.push_back(ref);
    store_.count_change();
  }
  [[nodiscard]] bool take_dirty(Ref ref) {
    const bool was_dirty = is_dirty(ref);
    flags(ref) &= kIsStored;
    return was_dirty;
  }

  [[nodiscard]] std::string_view store_key(std::string_view own_key) {
    return store_key_.assign(prefix_).append(own_key);
  }
  template <class Visit>
  void scan_store(std::string_view first, Visit visit) {
    store_.scan(prefix_ + std::string(first), end_of_prefix(prefix_), Store::Direction::kForwards,
                [&](std::string_view full_key, std::string_view value) {
                  return visit(full_key.substr(prefix_.size()), value);
                });
  }

  [[gnu::noinline]] Ref fetch(Ref ref, std::string_view wanted, std::uint64_t hash) {
    if (ref == Arena::kNone && uncached_count_ > 0 && store_.get(store_key(wanted), fetched_))
      ref = load(wanted, hash, fetched_);
    if (ref != Arena::kNone) list_dirty(ref);
    return ref;
  }
  [[gnu::noinline]] Ref fetch_or_insert(std::string_view wanted, std::uint64_t hash) {
    Ref ref = find(wanted, hash);
    if (ref == Arena::kNone) ref = Cache::find_or_insert(wanted, hash);
    list_dirty(ref);
    return ref;
  }
  Ref load(std::string_view own_key, std::uint64_t hash, std::string_view value) {
    const Ref ref = Cache::find_or_insert(own_key, hash);
    flags(ref) = kIsStored;
    --uncached_count_;
    WireReader fields(value);
    if (const std::string_view payload = fields.bytes(); !payload.empty()) codec_.load(ref, WireReader(payload));
    Serializer serializer(store_, fields);
    if (codec_.transfer) codec_.transfer(ref, serializer);
    return ref;
  }

  [[nodiscard]] std::string_view payload_of(Ref ref) {
    payload_.clear();
    if (codec_.save) codec_.save(ref, payload_);
    return payload_.view();
  }

  [[gnu::noinline]] void write_back() {
    std::erase_if(dirty_, [this](Ref ref) { return !take_dirty(ref); });
    if (dirty_.empty()) return;
    // Keys often come in order, and this sort then has little to do.
    std::ranges::stable_sort(dirty_, {}, [this](Ref ref) { return key(ref); });
    std::uint64_t saved_bytes = 0;
    store_.put_sorted(dirty_.size(), [&](const Store::Put& put) {
      ByteBuffer value;
      for (const Ref ref : dirty_) {
        value.clear();
        put_bytes(value, payload_of(ref));
        saved_bytes += key(ref).size() + value.size();
        Serializer serializer(store_, value);
        if (codec_.transfer) codec_.transfer(ref, serializer);
        put(store_key(key(ref)), value.view());
        flags(ref) = kIsStored;
      }
    });
    mean_saved_bytes_ = (uncached_bytes() + saved_bytes) / (uncached_count_ + dirty_.size());
    release_memory(dirty_);
  }

  void forget_cache() {
    Cache(flags_offset_ + 1).swap(*this);
    release_memory(dirty_);
    next_slot_ = 0;
  }

  // Entries that change meanwhile are saved anyway.
  void copy_some(Save& save) {
    if (save.kind == Saving::kBeginCopy) copy_ = {};
    if (copy_.is_whole) return;
    if (std::exchange(copy_.rehash_count, Cache::rehash_count()) != Cache::rehash_count()) copy_.next_slot = 0;
    copy_.is_whole = Cache::sweep(
        copy_.next_slot, [&] { return save.copy_bytes > 0; },
        [&](Ref ref) { codec_.saved->add_copy(key(ref), payload_of(ref), save); });
    save.is_copy_whole = save.is_copy_whole && copy_.is_whole;
  }

  ShardStore& store_;
  const std::string prefix_;
  const EntryCodec codec_;
  const std::size_t flags_offset_;
  CountedVector<Ref> dirty_;
  bool has_spilled_ = false;
  std::uint64_t uncached_count_ = 0;
  std::uint64_t mean_saved_bytes_ = 0;
  std::size_t next_slot_ = 0;            // Where a scan goes on in memory,
  std::optional<std::string> next_key_;  // or in the store.
  Copy copy_;
  std::string store_key_;
  std::string fetched_;
  ByteBuffer payload_;
};

}  // namespace keyfold
