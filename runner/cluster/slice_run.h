// One attempt at a slice: stand by until it is ours, take it over, and run it.
//
// Taking over is fencing the slice's transactional id, and then reading its progress record and its state. Nobody can
// commit after the first, so the other two are the last word.
#pragma once

#include "io/state/storage.h"
#include "runner/cluster/duty.h"
#include "runner/reports/run_monitor.h"

namespace keyfold {

// What outlasts an attempt.
struct SliceHome {
  RunOptions options;
  std::unique_ptr<Storage> storage;
  std::unique_ptr<RunOutputs> outputs;
  SliceGauges& gauges;
};

[[nodiscard]] std::optional<FinishedRun> run_slice(const ClusterContext& cluster, SliceHome& home, Duty& duty);

}  // namespace keyfold
