// Decides what each slice of a cluster keeps of each table.
//
// A slice sends only its own partitions, so it is right however much it keeps. It may drop a row if each use of the
// table can tell from the row alone which document it affects, and none of those is the slice's.
#pragma once

#include "pipeline/planner.h"

namespace keyfold {

// As the catalogs have them now.
[[nodiscard]] std::set<std::string> find_whole_row_tables(const InputPlan& inputs);
// Gives each table its share, and says how each source is read. `whole` is the plan without those.
void divide_tables(const Pipeline& pipeline, Slice slice, const Plan& whole, const DivisionFacts& facts,
                   InputPlan& inputs);
// Whether a slice would need only its own partitions of the source, if their keys were where the output's are.
[[nodiscard]] bool may_be_aligned(const SourcePlan& source, const InputPlan& inputs);

}  // namespace keyfold
