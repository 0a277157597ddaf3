// Holds the fields that a pipeline names against the columns of its PostgreSQL tables.
#pragma once

#include "pipeline/planner.h"

namespace keyfold {

// Gives the tables their match rules, and lists the plan's unknown fields. A table that no catalog
// describes in full gets sightings instead.
void resolve_fields(const Pipeline& pipeline, InputPlan& plan);

}  // namespace keyfold
