// What is done to a cluster from outside it.
#pragma once

#include <functional>
#include <string>

#include "pipeline/run_options.h"

namespace keyfold {

// Each slice's owner, checkpoint and lag, and the standbys.
[[nodiscard]] std::string describe_cluster(const RunOptions& options);
// Deletes its own topics, after `first`. Throws before that if an instance is running.
void dissolve_cluster(const RunOptions& options, const std::function<void()>& first);

}  // namespace keyfold
