// The engine of one attempt at a run, with all that it sends to. A single machine and a slice both have one.
#pragma once

#include <functional>
#include <memory>

#include "io/rows/json_row_patcher.h"
#include "runner/destination.h"
#include "runner/open_sources.h"
#include "runner/reports/run_monitor.h"
#include "runner/run.h"
#include "runner/saved_state.h"

namespace keyfold {

// All of it must outlive the assembly. The sources are not used before recover().
struct RunParts {
  const Pipeline& pipeline;
  const RunOptions& options;
  const InputPlan& inputs;
  const OpenSources& opened;
  const OutputTopics& topics;
  Storage* storage;  // Null without a state folder.
  const StateIdentity& identity;
  RunOutputs& outputs;
};

[[nodiscard]] StateIdentity identity_of_run(const Pipeline& pipeline, const RunOptions& options,
                                            const InputPlan& inputs);
// Throws if a rebuild might lose keys, and the user has not said what to do then. `storage` may be null.
void check_rebuild(const RunOptions& options, const InputPlan& inputs, const Storage* storage, Sources sources);

class Assembly {
 public:
  using OpenProgress = std::function<std::unique_ptr<ProgressStore>(Destination&)>;

  // The topics have been prepared. `open_progress` is called if there is a state folder.
  Assembly(const RunParts& parts, const OpenProgress& open_progress);

  [[nodiscard]] const Plan& plan() const { return plan_; }
  [[nodiscard]] Engine& engine() { return engine_; }
  [[nodiscard]] Destination& destination() { return destination_; }
  [[nodiscard]] CommitProtocol& commits() { return *commits_; }
  [[nodiscard]] MetricsSources metrics() const { return {plan_, engine_, parts_.opened.progress, destination_}; }

  // Goes on from `saved`, or else from what the topics hold, until the sources end or `stop` is made. `is_ahead` is the
  // progress record's.
  [[nodiscard]] FinishedRun run(SavedState* saved, bool is_ahead, StopRequest& stop);

 private:
  [[nodiscard]] Timeline recover(SavedState* saved, bool is_ahead, std::vector<TopicMark>& marks);

  const RunParts parts_;
  const Plan plan_;
  Destination destination_;
  const std::unique_ptr<WorkingStore> store_;
  const std::unique_ptr<CommitProtocol> commits_;
  JsonRowPatcher patcher_;
  Engine engine_;
  RunMonitor monitor_;
};

}  // namespace keyfold
