// A table's columns, with as much of their types as it takes to write values as JSON.
#pragma once

#include <cstdint>
#include <string>
#include <string_view>
#include <vector>

#include "engine/core/wire.h"

namespace keyfold {

struct PgColumn;

// A domain is its base type.
struct PgType {
  enum class Kind : std::uint8_t { kText, kBoolean, kNumber, kTimestamp, kJson, kJsonb, kHstore, kArray, kComposite };

  Kind kind = Kind::kText;
  char delimiter = ',';          // Between an array's elements.
  std::vector<PgColumn> fields;  // A composite's attributes, or an array's one element.
  std::uint32_t oid = 0;         // Of a scalar.
  bool is_citext = false;
  std::string name{};                 // Of a scalar that is not one of the most common.
  std::vector<std::string> labels{};  // An enum's, in order.
  int modifier = -1;                  // A domain's, as PgColumn has it.
};

struct PgColumn {
  PgColumn(std::string column_name, PgType column_type);

  std::string name;
  std::string prefix;  // "name":
  PgType type;
  bool is_key = false;
  bool is_read = true;  // The table stores it.
  int modifier = -1;    // The declared length, or precision and scale.
};

struct PgRelation {
  [[nodiscard]] const PgColumn* find_column(std::string_view column) const;

  std::uint32_t table = 0;  // The pipeline's.
  std::string sql_name;     // With its schema, quoted.
  std::vector<PgColumn> columns{};
};

// As much of them as decoding needs.
void put_columns(ByteBuffer& out, const std::vector<PgColumn>& columns);
[[nodiscard]] std::vector<PgColumn> read_columns(WireReader& in);

}  // namespace keyfold
