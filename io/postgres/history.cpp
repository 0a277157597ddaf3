#include "io/postgres/history.h"

#include <optional>

namespace keyfold {
namespace {

// A Begin message ('B') has its commit's place and time. Servers before 15 also send transactions with no change.
std::optional<PgWitness> peek_last_transaction(PgConnection& connection, const PostgresSettings& settings, Lsn before) {
  const std::vector<PgRow> rows =
      connection.query(R"(
      SELECT encode(substr(head, 2, 8), 'hex'), encode(substr(head, 10, 8), 'hex') FROM (
        SELECT number, substr(data, 1, 17) AS head, lead(substr(data, 1, 1)) OVER (ORDER BY number) AS next_kind
        FROM pg_logical_slot_peek_binary_changes($1, $2, NULL, 'proto_version', '1', 'publication_names', $3)
             WITH ORDINALITY AS message(lsn, xid, data, number)
        WHERE substr(data, 1, 1) IN ('B', 'I', 'U', 'D', 'T')) AS messages
      WHERE substr(head, 1, 1) = 'B' AND next_kind <> 'B' AND substr(head, 2, 8) < int8send(($2 - '0/0'::pg_lsn)::bigint)
      ORDER BY number DESC LIMIT 1)",
                       {settings.slot, format_lsn(before), pg_identifier(settings.publication)});
  if (rows.empty()) return std::nullopt;
  return PgWitness{std::stoull(rows[0][0], nullptr, 16), std::stoull(rows[0][1], nullptr, 16)};
}

}  // namespace

PgHistory compare_history(PgConnection& connection, const PostgresSettings& settings, Lsn confirmed, Lsn reached,
                          const PgWitness& witness) {
  if (confirmed >= reached) return PgHistory::kSame;
  if (!witness.is_transaction() && confirmed < witness.lsn) return PgHistory::kUnknown;
  // A slot that has confirmed the witness was copied after it.
  std::optional<PgWitness> expected;
  if (witness.is_transaction() && witness.lsn >= confirmed) expected = witness;
  return peek_last_transaction(connection, settings, reached) == expected ? PgHistory::kSame : PgHistory::kDifferent;
}

}  // namespace keyfold
