// What a checkpoint keeps of a row or of a ledger's entry. A migration reads and writes these too.
//
//   a table's     holders, kRow flags, the shadow if it has one, the row's parts
//   a feed's      holders, kFeed flags, the digest if sent, then the row's parts, or else the value if pending
//   a view's      whether the key is JSON, whether it has had a row, the digest, and for the diff envelope the text
//
// A feed's entry for an orphan has no holder, and is not pending.
#pragma once

#include <optional>

#include "engine/state/saved_entries.h"

namespace keyfold {

inline constexpr unsigned kRowKeyIsJson = 1;
inline constexpr unsigned kRowHasShadow = 2;

// After the holders.
struct SavedFeedEntry {
  void put(ByteBuffer& out) const {
    put_number(out, (sent != Digest{} ? kIsSent : 0) | (key_is_json ? kKeyIsJson : 0) | (is_pending ? kIsPending : 0) |
                        (has_row ? kHasRow : 0));
    if (sent != Digest{}) put_digest(out, sent);
    if (is_pending && !has_row) put_bytes(out, value);
  }
  // It leaves the row's parts.
  [[nodiscard]] static SavedFeedEntry read(WireReader& in) {
    const std::uint64_t flags = in.number();
    SavedFeedEntry entry{(flags & kIsSent) != 0 ? in.digest() : Digest{}, (flags & kKeyIsJson) != 0,
                         (flags & kIsPending) != 0, (flags & kHasRow) != 0};
    if (entry.is_pending && !entry.has_row) entry.value = in.bytes();
    return entry;
  }

  Digest sent{};
  bool key_is_json = false;
  bool is_pending = false;
  bool has_row = false;
  std::string_view value{};

 private:
  static constexpr unsigned kIsSent = 1;
  static constexpr unsigned kKeyIsJson = 2;
  static constexpr unsigned kIsPending = 4;
  static constexpr unsigned kHasRow = 8;
};

struct SavedSent {
  void put(ByteBuffer& out) const {
    put_flag(out, key_is_json);
    put_flag(out, !is_adopted);
    put_digest(out, digest);
    if (!text.empty()) put_bytes(out, text);
  }
  [[nodiscard]] static SavedSent read(WireReader in) {
    return {in.flag(), !in.flag(), in.digest(), in.empty() ? std::string_view() : in.bytes()};
  }

  bool key_is_json = false;
  bool is_adopted = false;
  Digest digest{};
  std::string_view text{};
};

}  // namespace keyfold
