// How one table's input rows become the keys, values and parts that the engine works with.
#pragma once

#include <cstdint>
#include <functional>
#include <memory>
#include <optional>
#include <string>
#include <vector>

#include "io/json/field_path.h"
#include "io/rows/match_rule.h"

namespace keyfold {

class FieldSightings;

enum class KeyFormat : std::uint8_t { kJson, kText };

struct KeySpec {
  KeySpec(std::vector<FieldPath> key_fields, KeyFormat key_format);

  std::vector<FieldPath> fields;
  KeyFormat format;
  std::vector<std::string> prefixes;  // What a JSON key has before each field's value.
};

struct Filter {
  FieldPath path;
  std::vector<std::string> values;
};

// One of the parts that a table's rows carry for joins.
struct PartSpec {
  enum class Kind : std::uint8_t {
    kMatch,  // The text of `paths`.
    kSort,   // `paths` and then the key, encoded for ordering.
    kBody,   // The value without the fields in `names`, which `paths` also lead to.
  };

  Kind kind;
  std::vector<FieldPath> paths{};
  std::vector<std::string> names{};
  friend bool operator==(const PartSpec&, const PartSpec&) = default;
};

// A table as its user described it.
struct TableSettings {
  std::string name;
  std::vector<FieldPath> key_fields{};
  KeyFormat key_format = KeyFormat::kJson;
  std::vector<std::string> identity{};
  std::vector<Filter> where{};
  std::vector<Filter> where_not{};
  std::vector<FieldPath> where_null{};
  std::vector<std::string> drop{};
  std::optional<std::vector<std::string>> keep{};
  std::function<std::optional<std::string>(std::string_view)> transform{};  // A program's own.

  // A source that knows the primary key may then use it.
  [[nodiscard]] bool has_default_key() const { return key_fields.empty(); }
};

// The same, with what follows from the pipeline as a whole and from the databases' catalogs.
struct TableSpec : TableSettings {
  explicit TableSpec(const TableSettings& settings)
      : TableSettings(settings), key(has_default_key() ? std::vector{FieldPath("id")} : key_fields, key_format) {}

  KeySpec key;
  bool has_catalog_key = false;  // `key` is a PostgreSQL table's primary key.
  std::vector<PartSpec> parts;   // From kFirstJoinPart on.
  bool keeps_original = false;
  // A row that fails the filter is still held: another source or a partial update may need to know.
  bool keeps_hidden_rows = false;
  std::vector<MatchRule> match_rules;         // Other join fields match as text.
  std::shared_ptr<FieldSightings> sightings;  // Null if a catalog has told which fields the rows have.
};

}  // namespace keyfold
