// One attempt at copying a database or a URL to the steps topic, for all slices. The first slice's owner does it.
//
// The source's position is committed with the copies, in the progress topic. So a slot moves on as soon as Kafka has
// its changes, and each change is copied once.
#pragma once

#include "runner/cluster/duty.h"

namespace keyfold {

// Returns only when the duty is ending.
void run_relay(const ClusterContext& cluster, const SourcePlan& source, Duty& duty);
// The same for deleting the steps that every slice has committed.
void trim_steps(const ClusterContext& cluster, Duty& duty);

}  // namespace keyfold
