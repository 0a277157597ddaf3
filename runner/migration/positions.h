// What a migration makes of a source's position, by its kind.
#pragma once

#include <set>

#include "pipeline/planner.h"
#include "runner/migration/translator.h"

namespace keyfold {

// Tables go by their old numbers here.
using OldTables = std::set<std::uint32_t>;

// Whether a table's `types` have decided what its rows from this source hold.
[[nodiscard]] bool has_typed_rows(const SourcePlan& source, std::string_view position);

// Takes out the topics that must be read again: those that have fed one of `lost`, or if `wants_ignored`, had rows that
// were left out. It also takes out those that the source no longer reads. Gives all the tables that they have fed.
[[nodiscard]] OldTables rewind_topics(const SourcePlan& source, std::string& position, const OldTables& lost,
                                      bool wants_ignored);
[[nodiscard]] std::string renumber_topics(std::string_view position, const StateMoves& moves);

// A table that is left out gets no shape, so it is read. Adds to `altered` the new numbers of those that have changed
// in the database, and are read for that.
[[nodiscard]] std::string renumber_shapes(const PgDatabase& database, std::string_view position,
                                          const StateMoves& moves, std::set<std::uint32_t>& altered);

}  // namespace keyfold
