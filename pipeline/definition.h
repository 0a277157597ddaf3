#pragma once

#include "engine/core/hash.h"
#include "pipeline/pipeline.h"

namespace keyfold {

// A digest of all that gives saved state its meaning: the tables, the views, and which sources feed
// them, but not where those sources read from. It is part of the state format, so a new setting must
// add to it only when it is used.
[[nodiscard]] Digest definition_of(const Pipeline& pipeline, const std::vector<TableSpec>& tables);

}  // namespace keyfold
