// Turns segments into the engine's operators and the tables' scans, with programs that carry only the columns still
// needed.
#pragma once

#include <vector>

#include "query/planner/segment.h"

namespace keyfold::query {

struct WrittenOperators {
  std::vector<OperatorPlan> operators;
  std::vector<TableUse> uses;
};

// With `keeps_table_key`, `key` is that of the segment's key_scan() as it is. Adds scans to `tables`.
[[nodiscard]] WrittenOperators write_operators(const Segment& segment, const ExprPtr& document, const KeyPart& key,
                                               bool keeps_table_key, std::size_t column_count,
                                               std::vector<TableSpec>& tables);

}  // namespace keyfold::query
