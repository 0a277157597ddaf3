// Finds the pipeline's tables in the server's catalog, and checks that their changes can be followed.
#pragma once

#include <optional>
#include <string>
#include <vector>

#include "engine/core/hash.h"
#include "io/postgres/connection.h"
#include "io/postgres/relation.h"
#include "io/rows/table_spec.h"

namespace keyfold {

struct PgTable {
  PgRelation relation;
  std::uint32_t oid = 0;
  std::string schema{};
  std::string name{};
  std::vector<std::string> key_columns{};
  std::vector<std::string> warnings{};
  // Changes with anything that alters rows without being replicated: columns, types, partitions, the publication.
  Digest shape{};
  bool is_partitioned = false;
  bool is_owned = false;
  bool has_generated_columns = false;
  bool may_share_keys = false;
  bool was_rewritten = false;  // Since this transaction's snapshot, in which it then looks empty.
};

// Nothing if there is no such table. Throws std::runtime_error, naming the fix, if it cannot be followed.
[[nodiscard]] std::optional<PgTable> find_pg_table(PgConnection& connection, const TableSpec& spec, std::uint32_t table,
                                                   const std::string& publication);

// Why find_pg_table() gave nothing, with the fix.
[[nodiscard]] std::string explain_missing_table(PgConnection& connection, const std::string& name);

}  // namespace keyfold
