#pragma once

#include <string>

#include "pipeline/pipeline.h"

namespace keyfold {

// Drops the slots and publications that the pipeline created when it ran under this name.
void clean_up_databases(const Pipeline& pipeline, const std::string& name);

}  // namespace keyfold
