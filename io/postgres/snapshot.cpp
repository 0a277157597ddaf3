#include "io/postgres/snapshot.h"

#include <fmt/format.h>

#include <algorithm>

#include "engine/core/stop_signal.h"

namespace keyfold {
namespace {

std::string without_heirs(const PgTable& table) {
  return (table.is_partitioned ? "" : "ONLY ") + table.relation.sql_name;
}

}  // namespace

PgSnapshot::PgSnapshot(const PgDatabase& database, const std::vector<TableSpec>& specs,
                       const std::string& exported_name, const StopSignal& stop)
    : stop_(stop), connection_(database.settings.address, PgConnection::Kind::kSql, stop) {
  connection_.query("BEGIN ISOLATION LEVEL REPEATABLE READ, READ ONLY");
  if (!exported_name.empty()) connection_.query("SET TRANSACTION SNAPSHOT " + pg_literal(exported_name));
  // Truncating or rewriting a table empties it even for older snapshots, so that is locked out and then looked for.
  for (const PgTable& table : database.read_tables(connection_, specs))
    connection_.query(fmt::format("LOCK TABLE {} IN ACCESS SHARE MODE", without_heirs(table)));
  tables_ = database.read_tables(connection_, specs);
  if (std::ranges::any_of(tables_, &PgTable::was_rewritten))
    throw PgError("a table was rewritten just as its snapshot began");
}

void PgSnapshot::copy(const PgTable& table, PgChunkWriter& out) {
  std::vector<std::string> columns;
  columns.reserve(table.relation.columns.size());
  for (const PgColumn& column : table.relation.columns) columns.push_back(pg_identifier(column.name));
  const std::string list = fmt::format("{}", fmt::join(columns, ", "));
  try {
    connection_.query(table.is_partitioned
                          ? fmt::format("COPY (SELECT {} FROM {}) TO STDOUT", list, table.relation.sql_name)
                          : fmt::format("COPY {} ({}) TO STDOUT", table.relation.sql_name, list));
  } catch (const PgError& error) {
    if (error.has_state("42703")) throw PgError("a column was dropped or renamed just as the snapshot began");
    throw;
  }

  const auto relation = std::make_shared<const PgRelation>(table.relation);
  out.add(PgItem::kBeginReset, relation);
  while (!connection_.has_copy_ended()) {
    if (stop_.is_raised()) throw PgError("stopped");
    if (const std::optional<std::string_view> line = connection_.try_copy_data()) {
      out.add(PgItem::kCopyLine, relation, line->substr(0, line->size() - 1));
    } else if (!connection_.has_copy_ended()) {
      connection_.wait_for_input(std::chrono::seconds(1));
    }
  }
  out.add(PgItem::kEndReset, relation);
}

}  // namespace keyfold
