// One shard's versions and times of a table's keys: which ops are too old to apply, and which keys have expired.
//
// Owned by the table's RoundDriver. With versions, and rows that last 10:
//
//   put a (version 2, time 0)      applied
//   erase a (version 3, time 1)    applied, and a is remembered
//   put a (version 2, time 2)      older
//   put b (version 1, time 11)     applied; a is forgotten
//   put c (version 1, time 1)      arrives expired
//   put d (version 1, time 21)     applied; b expires
//
// Each key has one live item in the queue, at or before its time. A key whose time has moved on is queued again only
// when that item is due, so an update costs the queue nothing.
#pragma once

#include <array>

#include "engine/core/look_ahead.h"
#include "engine/stages/expiry_queue.h"
#include "engine/stages/stage.h"
#include "engine/stages/stored_expiries.h"
#include "engine/state/state_map.h"

namespace keyfold {

class StampStore {
 public:
  using Ref = Arena::Ref;

  StampStore(const ShardContext& context, std::uint32_t table);

  [[nodiscard]] bool has_versions() const { return has_versions_; }
  // Whether the op is to be applied. If so, its stamp becomes the key's, and asking again gives the same answer.
  [[nodiscard]] bool admit(const Op& op, const DecodedChunk& chunk, std::string_view key, std::uint64_t hash);
  // The key has lost its row.
  void note_removed(std::string_view key);
  void prefetch(LookAhead<Op> ahead) const {
    ahead.by(3, [this](const Op& op) { keys_.prefetch_slot(op.key_hash); });
    ahead.by(2, [this](const Op& op) { keys_.prefetch_record(op.key_hash); });
  }

  // The latest time seen in the table, by any shard.
  [[nodiscard]] EventTime now() const { return now_; }
  void advance_to(EventTime time) { now_ = time; }
  [[nodiscard]] bool has_due() const { return is_expired(std::min(queue_.earliest(), stored_.earliest())); }
  // Takes one item that is due. Gives its key if that has expired, to be forgotten next, and otherwise kNone.
  [[nodiscard]] Ref take_due();
  [[nodiscard]] std::string_view key(Ref ref) const { return keys_.key(ref); }
  // For the keys that will probably expire next, here and in the table's `rows`.
  template <class Rows>
  void prefetch_upcoming(const Rows& rows) const {
    if (const std::string_view key = upcoming_key(8); !key.empty()) {
      const std::uint64_t hash = hash_of(key);
      keys_.prefetch_slot(hash);
      rows.prefetch_slot(hash);
    }
    if (const std::string_view key = upcoming_key(4); !key.empty()) rows.prefetch_record(hash_of(key));
  }
  void forget(Ref ref);

  // Adds to what the table's stage has just set.
  void add_to_stats() const;
  // See Stage.
  void save(Save& save);
  void spill();
  void transfer(Serializer& serializer) { serializer(keys_, stored_); }
  void restore(std::string_view key, std::uint64_t hash, std::string_view payload);
  void restore_time(WireReader fields);

 private:
  struct Entry {
    [[nodiscard]] std::string_view version() const {
      return long_version ? long_version.part(0) : std::string_view(short_version.data(), version_size);
    }

    Row long_version;
    EventTime time = kNoTime;
    std::uint16_t key_size = 0;
    std::uint16_t version_size = 0;
    std::array<char, 28> short_version{};
  };
  // In the spare bytes, so that the queue may keep the Ref of a forgotten key.
  struct Links {
    EventTime queued_at;
    bool is_queued;
  };

  [[nodiscard]] Links& links(Ref ref) const { return *reinterpret_cast<Links*>(keys_.spare(ref)); }
  [[nodiscard]] bool is_expired(EventTime time) const { return now_ != kNoTime && time <= now_ - lifetime_ns_; }
  [[nodiscard]] bool is_live(const ExpiryQueue::Item& item) const {
    return links(item.ref).is_queued && links(item.ref).queued_at == item.time;
  }
  // Empty if it is not known.
  [[nodiscard]] std::string_view upcoming_key(std::size_t distance) const;
  void set_version(Entry& entry, std::string_view version);
  void set_time(Ref ref, EventTime time);
  void enqueue(Ref ref);
  void unlink(Ref ref);
  void spill_queue();
  [[nodiscard]] EntryCodec make_codec();
  void load(Ref ref, WireReader fields);
  void warn(const Op& op, const DecodedChunk& chunk, std::string_view text) const;

  const ShardContext& context_;
  const std::uint32_t table_;
  TableStats& stats_;
  const bool has_versions_;
  const std::int64_t lifetime_ns_;  // 0 if nothing expires.
  SavedEntries saved_;
  StateMap<Entry> keys_;
  std::size_t version_bytes_ = 0;
  bool has_had_patch_ = false;
  ExpiryQueue queue_;
  StoredExpiries stored_;
  EventTime now_ = kNoTime;
};

}  // namespace keyfold
