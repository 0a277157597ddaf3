#pragma once

#include <string>

#include "pipeline/run_options.h"

namespace keyfold {

// The stage graph, as text. It also warns of inputs that are missing and tables that nothing uses,
// and throws if a database is not ready to be followed.
[[nodiscard]] std::string check_pipeline(const Pipeline& pipeline, const RunOptions& options);

}  // namespace keyfold
