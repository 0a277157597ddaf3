// The fields that a table's settings name, and which of them its rows turn out to have.
#pragma once

#include <atomic>
#include <deque>
#include <string>
#include <string_view>
#include <vector>

#include "io/rows/table_spec.h"

namespace keyfold {

struct NamedField {
  std::string_view setting;
  FieldPath path;
};

// All but the key's, which no row can lack. Joins count once the table has its parts.
[[nodiscard]] std::vector<NamedField> named_fields(const TableSpec& table);

// One table's, shared by all workers.
class FieldSightings {
 public:
  explicit FieldSightings(const TableSpec& table);

  // A sentence for each field that no row had. None if there was no row.
  [[nodiscard]] std::vector<std::string> describe_unseen() const;

 private:
  friend class FieldLookout;
  struct Entry {
    explicit Entry(NamedField named) : field(std::move(named)) {}

    NamedField field;
    std::atomic<bool> is_seen{false};
  };

  std::string table_name_;
  std::deque<Entry> entries_;
  std::atomic<bool> has_rows_{false};
};

// Owned by one worker. It stops looking for a field once it has seen it.
class FieldLookout {
 public:
  // `sightings` may be null.
  explicit FieldLookout(FieldSightings* sightings);

  void look_at(JsonValue row) {
    if (!unseen_.empty()) [[unlikely]]
      search(row);
  }

 private:
  void search(JsonValue row);

  FieldSightings* sightings_;
  std::vector<FieldSightings::Entry*> unseen_;
};

}  // namespace keyfold
