// What one input record does to one table, as its owning shard receives it.
#pragma once

#include <atomic>
#include <cstdint>

#include "engine/core/hash.h"
#include "engine/core/row.h"
#include "engine/source.h"

namespace keyfold {

// Carries a stored row from its old key's shard to its new key's, for a partial row that changes key.
struct Handoff {
  Row row;
  std::uint32_t receiver = 0;
  std::atomic<bool> is_ready{false};  // Publishes `row`.
};

enum class OpKind : std::uint8_t { kPut, kPatch, kErase, kBeginReset, kEndReset };

// One cache line. Its key and value are in its chunk.
struct Op {
  std::uint64_t key_hash = 0;
  std::uint32_t key_offset = 0;
  std::uint32_t value_offset = 0;  // This and `digest` for plain feeds only.
  Digest digest;
  Row row;                     // All other tables.
  Handoff* handoff = nullptr;  // kErase fills it; kPatch waits for it.
  std::uint32_t value_size = 0;
  std::uint32_t record = 0;
  std::uint32_t ordinal = 0;  // Among all the chunk's ops.
  std::uint16_t key_size = 0;
  OpKind kind = OpKind::kPut;
  PartialRow partial : 2 = PartialRow::kOmitsFields;
  bool key_is_json : 1 = false;
};

}  // namespace keyfold
