#pragma once

#include "pipeline/run_options.h"

namespace keyfold {

// Drops the slots and publications that the pipeline created, and with --cluster its own topics.
void clean_up(const Pipeline& pipeline, const RunOptions& options);

}  // namespace keyfold
