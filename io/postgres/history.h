// Whether the server's log is still the one that we have read.
//
// A server restored from a copy of its data folder has the same identity and timeline, and its log
// soon passes our position again. But its slot is behind that position, and what lies between the
// two no longer ends with the last transaction that we were sent.
#pragma once

#include <cstdint>

#include "io/postgres/connection.h"
#include "io/postgres/lsn.h"

namespace keyfold {

// The last transaction with changes that the slot sent, or else a place before which we saw none of them.
struct PgWitness {
  [[nodiscard]] bool is_transaction() const { return commit_time_us != 0; }
  friend bool operator==(const PgWitness&, const PgWitness&) = default;

  Lsn lsn = 0;  // Where its commit begins.
  std::uint64_t commit_time_us = 0;
};

enum class PgHistory : std::uint8_t { kSame, kDifferent, kUnknown };

// The slot must be idle, and is left as it is. It has confirmed `confirmed`, and we have all before `reached`.
[[nodiscard]] PgHistory compare_history(PgConnection& connection, const PostgresSettings& settings, Lsn confirmed,
                                        Lsn reached, const PgWitness& witness);

}  // namespace keyfold
