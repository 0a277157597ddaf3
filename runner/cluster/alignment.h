#pragma once

#include "pipeline/planner.h"

namespace keyfold {

// Whether the first records of each partition of the source's topic are all for the slice that owns that partition.
// False if there are too few to tell. A record that is not stops the cluster, so a wrong guess loses nothing.
[[nodiscard]] bool is_partitioned_alike(const SourcePlan& source, const InputPlan& inputs, Plan plan);

}  // namespace keyfold
