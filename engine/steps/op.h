// What one input record does to one table, as its owning shard receives it.
#pragma once

#include <atomic>
#include <cstdint>
#include <optional>

#include "engine/core/hash.h"
#include "engine/core/row.h"
#include "engine/source.h"

namespace keyfold {

class Serializer;

// Carries a deleted row to the shard of a partial row that replaces it under another key.
struct Handoff {
  Row row;
  std::optional<std::uint32_t> receiver;
  bool takes_old_row = false;         // In place of a stored row that is missing.
  bool is_old_row = false;            // `row` is such a one.
  std::atomic<bool> is_ready{false};  // Publishes `row`.

  // The rest are for kEraseByIdentity, which every shard gets.
  bool is_guess = false;                // The identity may fit several rows, which is then a failure.
  std::atomic<bool> awaits_key{false};  // A kEraseIfSame goes first. Clearing this publishes `was_at_key`.
  bool was_at_key = false;
  std::atomic<bool> is_found{false};
  std::atomic<std::uint32_t> searches_left{0};
};

enum class OpKind : std::uint8_t {
  kPut,
  kPatch,
  kErase,
  kEraseIfSame,      // Only a row that has the values in the op's old row.
  kEraseByIdentity,  // The same, under whatever key.
  kBeginReset,
  kEndReset,
};

// What a put means for a row that already has its key. The last three shadow that row; see ShadowedRows.
enum class Arrival : std::uint8_t {
  kReplaces,
  kExpectsRow,  // The same, and if there is none, the key has perhaps changed unseen.
  kInserted,
  kMoved,
  kIdentified,  // The log names rows by other columns, so the two are surely different rows.
};

// One cache line. Its key and value are in its chunk.
struct Op {
  void transfer(Serializer& serializer);

  std::uint64_t key_hash = 0;  // For kEraseByIdentity, of its columns' names.
  std::uint32_t key_offset = 0;
  std::uint32_t value_offset = 0;  // A plain feed's value. For other tables, the old row as a log gave it.
  Digest digest;                   // Of a plain feed's value, or of an identity's values.
  Row row;                         // For all other tables, and for a plain feed that keeps its rows.
  Handoff* handoff = nullptr;      // An erase fills it; kPatch waits for it.
  std::uint32_t value_size = 0;
  std::uint32_t record = 0;
  std::uint32_t ordinal = 0;  // Among all the chunk's ops.
  std::uint16_t key_size = 0;
  OpKind kind = OpKind::kPut;
  PartialRow partial : 2 = PartialRow::kOmitsFields;
  Arrival arrival : 3 = Arrival::kReplaces;
  bool key_is_json : 1 = false;
  bool has_stamp : 1 = false;  // After its key.
};

}  // namespace keyfold
