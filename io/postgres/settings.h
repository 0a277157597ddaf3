// How to reach a PostgreSQL database, and what to call the objects that replication needs.
#pragma once

#include <string>
#include <string_view>

namespace keyfold {

struct PgAddress {
  // A libpq connection string or URI. Throws UsageError.
  explicit PgAddress(std::string connection_string);

  std::string text;
  std::string shown;  // Without credentials.
};

struct PostgresSettings {
  PgAddress address;
  std::string slot;
  std::string publication;
};

// These two throw UsageError.
void check_slot_name(std::string_view name);
void check_publication_name(std::string_view name);

// A legal name for a slot or publication, and a different one for each `owner`.
[[nodiscard]] std::string own_object_name(std::string_view owner);

}  // namespace keyfold
