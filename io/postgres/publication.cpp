#include "io/postgres/publication.h"

#include <fmt/format.h>

#include <algorithm>

#include "io/postgres/type_catalog.h"

namespace keyfold {
namespace {

constexpr std::string_view kOwnComment = "Created by keyfold.";

std::optional<std::string> comment_on(PgConnection& connection, const std::string& publication) {
  const std::vector<PgRow> rows = connection.query(
      "SELECT obj_description(oid, 'pg_publication') FROM pg_publication WHERE pubname = $1", {publication});
  return rows.empty() ? std::nullopt : std::optional(rows[0][0]);
}

std::string comment_statement(const std::string& publication, std::string_view comment) {
  return fmt::format("COMMENT ON PUBLICATION {} IS {}", pg_identifier(publication), pg_literal(comment));
}

std::string slot_note(const std::string& slot) { return fmt::format(" So was slot {}.", slot); }

// Throws if only some of its rows are published, since the snapshot would have them all, or not all that are read of
// its columns.
bool is_published(PgConnection& connection, const std::string& publication, const PgTable& table) {
  // Through JSON, because servers before 15 lack these two columns.
  const std::vector<PgRow> rows = connection.query(R"(
      SELECT to_jsonb(t) ->> 'rowfilter' IS NOT NULL, name
      FROM pg_publication_tables t LEFT JOIN jsonb_array_elements_text(nullif(to_jsonb(t) -> 'attnames', 'null')) AS name ON true
      WHERE pubname = $1 AND schemaname = $2 AND tablename = $3)",
                                                   {publication, table.schema, table.name});
  if (rows.empty()) return false;
  if (rows[0][0] == "t") {
    throw std::runtime_error(
        fmt::format("publication {} has a row filter for {}. Publish all its rows, and use the table's 'where' instead",
                    publication, table.relation.sql_name));
  }
  for (const PgColumn& column : table.relation.columns) {
    const auto lists_it = [&column](const PgRow& row) { return row[1].empty() || row[1] == column.name; };
    if (!column.is_read || std::ranges::any_of(rows, lists_it)) continue;
    throw std::runtime_error(
        fmt::format("the column list of publication {} lacks '{}' of {}. Add it, or leave it out with 'drop' or 'keep'",
                    publication, column.name, table.relation.sql_name));
  }
  if (!table.generated_columns.empty() &&
      connection.value("SELECT to_jsonb(p) ->> 'pubgencols' FROM pg_publication p WHERE pubname = $1", {publication}) ==
          "s") {
    throw std::runtime_error(
        fmt::format("publication {} has generated columns, which a snapshot lacks. Run: ALTER PUBLICATION {} SET "
                    "(publish_generated_columns = none)",
                    publication, pg_identifier(publication)));
  }
  return true;
}

// Its changes would be published as the other's.
void refuse_partition_of_another(PgConnection& connection, const PgTable& table, const std::vector<PgTable>& tables) {
  for (const PgRow& above :
       connection.query("SELECT relid::oid FROM pg_partition_ancestors($1::oid) WHERE relid <> $1::oid",
                        {std::to_string(table.oid)})) {
    const auto other = std::ranges::find(tables, parse_oid(above[0]), &PgTable::oid);
    if (other == tables.end()) continue;
    throw std::runtime_error(fmt::format("table {} is a partition of {}; declare only one of them",
                                         table.relation.sql_name, other->relation.sql_name));
  }
}

}  // namespace

std::string plan_publication(PgConnection& connection, const std::string& name, const std::vector<PgTable>& tables) {
  const PublicationOwner owner = publication_owner(connection, name);
  const std::string quoted = pg_identifier(name);
  const bool has_partitions = std::ranges::any_of(tables, &PgTable::is_partitioned);
  if (connection.value("SELECT pubinsert AND pubupdate AND pubdelete AND pubtruncate AND (pubviaroot OR NOT $2) FROM "
                       "pg_publication WHERE pubname = $1",
                       {name, has_partitions ? "t" : "f"}) == "f") {
    throw std::runtime_error(
        fmt::format("publication {} leaves out some changes. Run: ALTER PUBLICATION {} SET (publish = 'insert, update, "
                    "delete, truncate'{})",
                    name, quoted, has_partitions ? ", publish_via_partition_root = true" : ""));
  }

  std::vector<std::string> missing;
  bool has_rights = connection.value(
                        "SELECT coalesce((SELECT pg_has_role(pubowner, 'USAGE') FROM pg_publication WHERE pubname = "
                        "$1), has_database_privilege(current_database(), 'CREATE'))",
                        {name}) == "t";
  for (const PgTable& table : tables) {
    refuse_partition_of_another(connection, table, tables);
    if (owner != PublicationOwner::kNobody && is_published(connection, name, table)) continue;
    missing.push_back("ONLY " + table.relation.sql_name);
    has_rights = has_rights && table.is_owned;
  }
  if (missing.empty()) return {};

  const std::string statement =
      owner == PublicationOwner::kNobody
          ? fmt::format("CREATE PUBLICATION {} FOR TABLE {} WITH (publish_via_partition_root = true)", quoted,
                        fmt::join(missing, ", "))
          : fmt::format("ALTER PUBLICATION {} ADD TABLE {}", quoted, fmt::join(missing, ", "));
  if (owner == PublicationOwner::kUser)
    throw std::runtime_error(fmt::format("publication {} lacks tables. Run: {}", name, statement));
  if (!has_rights) {
    throw std::runtime_error(fmt::format(
        "publishing tables takes owning them, and CREATE on the database. Have their owner run: {}", statement));
  }
  return owner == PublicationOwner::kNobody ? fmt::format("{}; {}", statement, comment_statement(name, kOwnComment))
                                            : statement;
}

void note_created_slot(PgConnection& connection, const std::string& publication, const std::string& slot) {
  const std::string comment = comment_on(connection, publication).value_or("");
  if (!comment.starts_with(kOwnComment) || has_noted_slot(connection, publication, slot)) return;
  try {
    connection.query(comment_statement(publication, comment + slot_note(slot)));
  } catch (const PgError& error) {
    if (!error.has_state("42501")) throw;  // Another role's keyfold created it.
  }
}

bool has_noted_slot(PgConnection& connection, const std::string& publication, const std::string& slot) {
  return comment_on(connection, publication).value_or("").find(slot_note(slot)) != std::string::npos;
}

PublicationOwner publication_owner(PgConnection& connection, const std::string& name) {
  const std::optional<std::string> comment = comment_on(connection, name);
  if (!comment) return PublicationOwner::kNobody;
  return comment->starts_with(kOwnComment) ? PublicationOwner::kKeyfold : PublicationOwner::kUser;
}

bool is_left_out(PgConnection& connection, const std::string& publication, const PgTable& table,
                 const std::string& column) {
  return connection.value(R"(
      SELECT count(*) FROM pg_publication_tables t JOIN pg_attribute a
        ON a.attrelid = format('%I.%I', schemaname, tablename)::regclass AND a.attname = $4
      WHERE pubname = $1 AND schemaname = $2 AND tablename = $3 AND NOT to_jsonb(t) -> 'attnames' ? a.attname)",
                          {publication, table.schema, table.name, column}) != "0";
}

}  // namespace keyfold
