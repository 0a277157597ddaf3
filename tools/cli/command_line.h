// Turns the command line into a pipeline and what to do with it.
#pragma once

#include <cstdint>
#include <optional>

#include "pipeline/pipeline.h"
#include "pipeline/run_options.h"

namespace keyfold {

struct Command {
  enum class Action : std::uint8_t { kRun, kCheck, kExplain, kShowState, kShowStatus, kCleanUp };

  Action action = Action::kRun;
  Pipeline pipeline;
  RunOptions options;  // Its Kafka settings include the pipeline's.
  std::string topic;   // These two are to be explained.
  std::string key;
};

// Nothing if it only had to print help or the version. Throws UsageError.
[[nodiscard]] std::optional<Command> parse_command_line(int argc, const char* const* argv);

}  // namespace keyfold
