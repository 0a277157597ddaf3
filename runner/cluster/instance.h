// One instance of a cluster: it joins the group, and keeps a duty for each slice that it owns or stands by for.
//
// Slices run on through a rebalance, and only those that have gone to another instance are given up.
#pragma once

#include "runner/run.h"

namespace keyfold {

// Returns when the sources of all its slices end, or `stop` is made.
[[nodiscard]] FinishedRun run_instance(const Pipeline& pipeline, const RunOptions& options, StopRequest& stop,
                                       Teardown teardown);

}  // namespace keyfold
