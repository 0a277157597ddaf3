// How one table's input rows become the keys, values and parts that the engine works with.
#pragma once

#include <algorithm>
#include <chrono>
#include <cstdint>
#include <functional>
#include <map>
#include <memory>
#include <optional>
#include <span>
#include <string>
#include <vector>

#include "engine/core/row.h"
#include "engine/slice.h"
#include "io/json/field_path.h"
#include "io/rows/match_rule.h"

namespace keyfold {

class FieldSightings;
struct ConnectTable;

enum class KeyFormat : std::uint8_t { kJson, kText };
enum class TimeUnit : std::uint8_t { kSeconds, kMillis, kMicros, kNanos };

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

struct ScannedRow {
  JsonValue fields;
  std::string_view value;  // As it is stored.
  Key key;
  std::span<const JsonValue> key_values;
};

// Computes what one use of a table in a query needs of each row. Owned by one worker.
class RowScanner {
 public:
  virtual ~RowScanner() = default;
  // Appends its parts to `out`, and sets where each ends. They are all empty for a row that the query leaves out.
  virtual void scan(const ScannedRow& row, ByteBuffer& out, std::size_t* ends) = 0;
};

using MakeScanner = std::function<std::unique_ptr<RowScanner>()>;

// How a scanned row tells the key of the only document that it can affect.
struct ScannedViewKey {
  bool is_own_key = false;
  MakeScanner make_scanner{};  // Otherwise this gives it as one part, in the form of a kKey's match value.
  std::string columns{};       // What that reads, for people.
  std::string recipe{};        // Differs if a row might get another key.
  std::string obstacle{};      // Why there is neither.
};

struct ScanSpec {
  std::size_t part_count = 0;  // The first is the body.
  MakeScanner make_scanner;
  std::vector<FieldPath> undeclared_fields{};  // Those that it reads, and that rows may turn out not to have.
  ScannedViewKey view_key{};
};

// How one use of a table finds the slice that needs a row: by its key, by a scan, or by the fields of a join.
struct RowPlacement {
  std::uint32_t partition_count = 1;
  std::function<std::unique_ptr<RecordEncoder>()> make_encoder{};  // If the view's keys are encoded.
  std::optional<std::size_t> scan{};
  std::vector<FieldPath> fields{};  // They match those of the view's key.
  std::optional<KeySpec> view_key{};
  bool has_typed_fields = false;  // So each is spelt as the key has it.
};

// What one slice keeps of a table.
struct TableShare {
  Slice slice{};
  std::vector<RowPlacement> placements{};
  bool hides_others = false;  // Every use has a placement, so a row that none needs is as if filtered out.
  bool is_divided = false;    // And it is not stored either.
  bool is_by_key = false;     // And the engine can tell that from any op.
  bool drops_others = false;  // Otherwise their keys stay, for their holders or their versions.
  std::string description{};  // What it is divided by, or else why it is not.
  std::string recipe{};       // Of all the placements.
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
  std::map<std::string, std::string> types{};                               // By column, as they are written in a cast.
  std::string mentioned_at{};  // Where a query first names it, if one does.
  std::optional<FieldPath> newest_by{};
  std::optional<FieldPath> time{};
  std::optional<TimeUnit> time_unit{};
  std::chrono::milliseconds expire_after{0};
  std::vector<std::string> partition_tables{};  // Patterns of a change log's table names.

  [[nodiscard]] bool is_queried() const { return !mentioned_at.empty(); }
  // Whether `drop` or `keep` leaves it out.
  [[nodiscard]] bool hides(const std::string& field) const {
    return keep ? std::ranges::count(*keep, field) == 0 : std::ranges::count(drop, field) > 0;
  }
  // A source that knows the primary key may then use it.
  [[nodiscard]] bool has_default_key() const { return key_fields.empty(); }
};

// The same, with what follows from the pipeline as a whole and from the databases' catalogs.
struct TableSpec : TableSettings {
  explicit TableSpec(const TableSettings& settings)
      : TableSettings(settings), key(has_default_key() ? std::vector{FieldPath("id")} : key_fields, key_format) {}

  [[nodiscard]] std::size_t part_count() const {
    std::size_t count = kFirstJoinPart + parts.size();
    for (const ScanSpec& scan : scans) count += scan.part_count;
    return count;
  }

  // A transform may need any.
  [[nodiscard]] bool stores(const std::string& field) const {
    return !hides(field) || std::ranges::count(needed_fields, field) > 0 || transform;
  }

  KeySpec key;
  bool has_catalog_key = false;            // `key` is a PostgreSQL table's primary key.
  std::vector<PartSpec> parts;             // From kFirstJoinPart on.
  std::vector<ScanSpec> scans;             // Their parts follow.
  std::vector<std::string> needed_fields;  // Those that it hides, and that a key, join or filter reads.
  bool keeps_original = false;             // With only the fields that it stores, and any masks.
  bool keeps_needed = false;               // Otherwise that part may have the needed fields; see stored_fields.h.
  bool masks_hidden = false;               // A log may name an old row by any field, so the others' digests are kept.
  bool has_several_sources = false;
  bool keeps_value = true;                // Otherwise its scans are all that anything reads.
  bool has_only_queries = false;          // So a database's JSON column can stay as it was written.
  std::vector<std::string> json_columns;  // Those that a SQL script holds as text, and its rows as JSON.
  // A row that fails the filter is still held: another source or a partial update may need to know.
  bool keeps_hidden_rows = false;
  std::vector<MatchRule> match_rules;           // Other join fields match as text.
  std::shared_ptr<const ConnectTable> connect;  // Null unless it has `types` or a query.
  TableShare share;
  std::shared_ptr<FieldSightings> sightings;  // Null if a catalog has told which fields the rows have.
};

}  // namespace keyfold
