// A run's life, from a pipeline's description to its exit status. Both front ends call this and nothing below it.
#pragma once

#include <cstdint>
#include <string>

#include "pipeline/pipeline.h"
#include "pipeline/run_options.h"
#include "runner/exit_status.h"
#include "runner/stop_request.h"

namespace keyfold {

struct FinishedRun {
  ExitStatus status;
  std::string report;  // The JSON that --stats writes.
};

// In a process that is about to end, freeing millions of rows one by one would only delay that.
enum class Teardown : std::uint8_t { kFreeState, kLeaveToExit };

// Returns when the sources end or `stop` is made. Throws UsageError, or another exception for a failure.
[[nodiscard]] FinishedRun run_pipeline(const Pipeline& pipeline, const RunOptions& options, StopRequest& stop,
                                       Teardown teardown);

}  // namespace keyfold
