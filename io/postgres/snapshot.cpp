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
  // LOCK TABLE would need the right to read every column.
  for (const PgTable& table : database.read_tables(connection_, specs))
    connection_.query(fmt::format("SELECT FROM {} LIMIT 0", without_heirs(table)));
  tables_ = database.read_tables(connection_, specs);
  if (std::ranges::any_of(tables_, &PgTable::was_rewritten))
    throw PgError("a table was rewritten just as its snapshot began");
}

void PgSnapshot::begin_copy(const PgTable& table, PgChunkWriter& out) {
  PgRelation relation = table.relation;
  std::erase_if(relation.columns, [](const PgColumn& column) { return !column.is_read; });
  std::vector<std::string> columns;
  columns.reserve(relation.columns.size());
  for (const PgColumn& column : relation.columns) columns.push_back(pg_identifier(column.name));
  const std::string list = fmt::format("{}", fmt::join(columns, ", "));
  try {
    connection_.query(table.is_partitioned
                          ? fmt::format("COPY (SELECT {} FROM {}) TO STDOUT", list, table.relation.sql_name)
                          : fmt::format("COPY {} ({}) TO STDOUT", table.relation.sql_name, list));
  } catch (const PgError& error) {
    if (error.has_state("42703")) throw PgError("a column was dropped or renamed just as the snapshot began");
    throw;
  }

  copied_ = std::make_shared<const PgRelation>(std::move(relation));
  out.add(PgItem::kBeginReset, copied_);
}

bool PgSnapshot::copy_some(PgChunkWriter& out, std::size_t size_bytes, std::chrono::milliseconds patience) {
  if (stop_.is_raised()) throw PgError("stopped");
  // A step's first and last items are markers, so that a bad row can be skipped by itself.
  out.add(PgItem::kNothing, copied_);
  for (std::size_t copied_bytes = 0; copied_bytes < size_bytes;) {
    const std::optional<std::string_view> line = connection_.try_copy_data();
    if (!line && copied_bytes == 0 && !connection_.has_copy_ended()) connection_.wait_for_input(patience);
    if (!line) break;
    out.add(PgItem::kCopyLine, copied_, line->substr(0, line->size() - 1));
    copied_bytes += line->size();
  }
  out.add(connection_.has_copy_ended() ? PgItem::kEndReset : PgItem::kNothing, copied_);
  return connection_.has_copy_ended();
}

}  // namespace keyfold
