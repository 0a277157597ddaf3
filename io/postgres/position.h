// What a checkpoint holds of a PostgreSQL source.
//
// The first layout began with the database's identity, which is never empty. Later ones begin with
// an empty string and their number.
#pragma once

#include <map>
#include <string>
#include <string_view>

#include "io/postgres/history.h"
#include "io/postgres/table_catalog.h"

namespace keyfold {

// By the pipeline's table, as of its last snapshot.
using PgShapes = std::map<std::uint32_t, PgShape>;

struct PgPosition {
  std::string identity;
  std::string slot;
  std::string publication{};
  Lsn lsn = 0;
  PgWitness witness{};
  PgShapes shapes{};
  bool is_first_layout = false;  // It has no publication or witness, and of each shape only the layout.
};

[[nodiscard]] std::string encode_pg_position(const PgPosition& position);
[[nodiscard]] PgPosition decode_pg_position(std::string_view bytes);

}  // namespace keyfold
