// Computes one view from a checkpoint in an engine of its own, and follows one key's document back to its rows.
#pragma once

#include "io/state/state_file.h"
#include "pipeline/planner.h"

namespace keyfold {

struct PlannedPipeline {
  const Pipeline& pipeline;
  const RunOptions& options;
  const InputPlan& inputs;
  Plan stages;
};

[[nodiscard]] std::string explain_from(const Storage& storage, const SavedCheckpoint& checkpoint,
                                       const PlannedPipeline& planned, std::uint32_t view, std::string_view key);

}  // namespace keyfold
