#pragma once

#include <string>

#include "pipeline/run_options.h"
#include "runner/inspect.h"

namespace keyfold {

// The stage graph, as text. It also warns of inputs that are missing and tables that nothing uses,
// and throws if a database is not ready to be followed.
[[nodiscard]] Inspection check_pipeline(const Pipeline& pipeline, const RunOptions& options);

}  // namespace keyfold
