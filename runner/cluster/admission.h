// Lets an instance into its cluster, or refuses it before it has disturbed any other.
//
// The first instance writes the charter. So does one with --migrate or --rebuild, if no other is running. It does that
// as the first slice, in one transaction with each slice's progress record.
#pragma once

#include "io/state/storage.h"
#include "runner/cluster/charter.h"

namespace keyfold {

// `storage` is the first slice's. `whole_folder` is the one that a single machine would use.
[[nodiscard]] ClusterPlan seek_admission(const Pipeline& pipeline, const RunOptions& options, Storage& storage,
                                         const Storage& whole_folder);

[[nodiscard]] std::string describe_lost_state_topic(const RunOptions& options, std::string_view sign);

}  // namespace keyfold
