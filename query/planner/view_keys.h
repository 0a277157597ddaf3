// Finds the scans whose rows tell the key of the only document that they can affect. A cluster divides those.
//
// The key's columns are followed down from the result, through groups that have them all, and across equalities.
#pragma once

#include <map>

#include "query/planner/segment.h"

namespace keyfold::query {

struct KeyInScan {
  Exprs values{};          // In place of the key's, over the segment's columns.
  std::string obstacle{};  // Why there are none.
};

// By each segment under `root` that is a scan. `values` are the key's.
[[nodiscard]] std::map<const Segment*, KeyInScan> find_key_in_scans(const Segment& root, const Exprs& values);

}  // namespace keyfold::query
