#pragma once

#include <deque>
#include <memory>
#include <vector>

#include "engine/source.h"
#include "io/sources/source_context.h"
#include "pipeline/planner.h"

namespace keyfold {

// By the plan's source numbers.
struct OpenSources {
  std::deque<ReadProgress> progress;
  std::vector<std::unique_ptr<Source>> sources;
};

// Reads nothing yet, but fails on an input that is missing. `inputs` must outlive the result.
[[nodiscard]] OpenSources open_sources(const InputPlan& inputs, const RunOptions& options);

}  // namespace keyfold
