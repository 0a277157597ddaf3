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

using OpenRelayed = std::function<std::unique_ptr<Source>(const SourcePlan&, const SourceContext&)>;

// Reads nothing yet, but fails on an input that is missing. `inputs` must outlive the result.
[[nodiscard]] OpenSources open_sources(const InputPlan& inputs, const RunOptions& options,
                                       const OpenRelayed& open_relayed = {});
// The database or URL behind a source, without the files that come before a URL.
[[nodiscard]] std::unique_ptr<Source> open_live_source(const SourcePlan& source, const RunOptions& options,
                                                       const SourceContext& context);
[[nodiscard]] SourceContext context_of(const SourcePlan& source, const InputPlan& inputs, const RunOptions& options,
                                       ReadProgress& progress);

}  // namespace keyfold
