// One source's database: which of the pipeline's tables it holds, and whether it is ready to be followed.
#pragma once

#include <functional>
#include <string>
#include <vector>

#include "io/postgres/join_matching.h"
#include "io/postgres/table_catalog.h"

namespace keyfold {

// Immutable once inspected.
struct PgDatabase {
  std::string source_name;
  PostgresSettings settings;
  std::string identity{};  // Of the cluster and the database in it.
  std::vector<PgTable> tables{};
  std::vector<JoinEquality> equalities{};  // Of all the pipeline's joins.
  std::vector<PgMatching::Rule> match_rules{};
  // How a table's columns differ from those that the queries were planned for, as far as they read them. Empty if they
  // do not.
  std::function<std::string(const PgRelation&)> explain_query_conflict = [](const PgRelation&) {
    return std::string();
  };

  // Null if it does not have that one of the pipeline's.
  [[nodiscard]] const PgTable* find_table(std::uint32_t number) const;
  // The same tables as they are now. Throws std::runtime_error if one is gone or can no longer be followed.
  [[nodiscard]] std::vector<PgTable> read_tables(PgConnection& connection, const std::vector<TableSpec>& specs) const;
};

struct PgWantedTable {
  std::uint32_t table;
  bool is_required;
};

// Changes nothing on the server. Gives each table without a `key` its primary key. Throws
// std::runtime_error, naming every problem with its fix.
[[nodiscard]] PgDatabase inspect_database(std::string source_name, PostgresSettings settings,
                                          const std::vector<PgWantedTable>& wanted, std::vector<TableSpec>& specs);

// Gives the tables the rules by which their joins agree with the database.
void resolve_joins(PgDatabase& database, std::vector<JoinEquality> equalities, std::vector<TableSpec>& specs);

[[nodiscard]] std::string identify_database(PgConnection& replication);

// Drops the slot and the publication if keyfold created them, and says what it did.
void remove_own_objects(const PostgresSettings& settings, bool is_slot_name_ours);

}  // namespace keyfold
