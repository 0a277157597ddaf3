// Finds the pipeline's tables in the server's catalog, and checks that their changes can be followed.
#pragma once

#include <optional>
#include <string>
#include <vector>

#include "engine/core/hash.h"
#include "io/postgres/connection.h"
#include "io/postgres/relation.h"
#include "io/rows/table_spec.h"
#include "io/rows/unique_index.h"

namespace keyfold {

// What a table's stored rows depend on, beyond its replicated changes. When it differs, the table is read again.
struct PgShape {
  Digest layout{};      // Columns, types, partitions and the publication. Saved state has it, so its recipe is fixed.
  Digest publishing{};  // The other ways to leave the publication for a time.
  std::string matching{};                    // The rules that its match values were made by.
  std::vector<std::string> named_columns{};  // Those that the pipeline's settings name.
  friend bool operator==(const PgShape&, const PgShape&) = default;
};

struct PgTable {
  [[nodiscard]] const PgColumn* find_column(std::string_view column) const { return relation.find_column(column); }

  PgRelation relation;
  std::uint32_t oid = 0;
  std::string schema{};
  std::string name{};
  std::vector<std::string> key_columns{};
  std::vector<std::string> warnings{};
  std::vector<std::string> generated_columns{};
  std::vector<UniqueIndex> unique_indexes{};  // Read only for a table that a query names.
  PgShape shape{};
  bool is_partitioned = false;
  bool is_owned = false;
  bool is_queried = false;
  bool may_share_keys = false;
  std::string partial_column{};  // One that an update may leave out, if there is any.
  bool was_rewritten = false;    // Since this transaction's snapshot, in which it then looks empty.
};

// For PgShape::matching.
[[nodiscard]] std::string describe_matching(const TableSpec& spec);

// Nothing if there is no such table. Throws std::runtime_error, naming the fix, if it cannot be followed.
[[nodiscard]] std::optional<PgTable> find_pg_table(PgConnection& connection, const TableSpec& spec, std::uint32_t table,
                                                   const std::string& publication);

// Why find_pg_table() gave nothing, with the fix.
[[nodiscard]] std::string explain_missing_table(PgConnection& connection, const TableSpec& spec);

}  // namespace keyfold
