#include <unistd.h>

#include <exception>

#include "io/bytes/file_descriptor.h"
#include "io/errors.h"
#include "io/log.h"
#include "runner/cluster/oversight.h"
#include "runner/run.h"
#include "tools/cli/check_command.h"
#include "tools/cli/cleanup_command.h"
#include "tools/cli/command_line.h"
#include "tools/cli/out_of_memory.h"
#include "tools/cli/signal_watcher.h"
#include "tools/cli/state_command.h"

namespace keyfold {
namespace {

ExitStatus execute(const Command& command) {
  if (command.action == Command::Action::kRun) {
    prepare_for_out_of_memory(command.options);
    StopRequest stop;
    const SignalWatcher signals(stop, command.options.verifies ? 1 : 0);
    return run_pipeline(command.pipeline, command.options, stop, Teardown::kLeaveToExit).status;
  }
  if (command.action == Command::Action::kCleanUp) {
    clean_up(command.pipeline, command.options);
    return ExitStatus::kDone;
  }
  Inspection report;
  if (command.action == Command::Action::kCheck) {
    report = check_pipeline(command.pipeline, command.options);
  } else if (command.action == Command::Action::kExplain) {
    report.text = explain_key(command.pipeline, command.options, command.topic, command.key);
  } else if (command.action == Command::Action::kShowStatus) {
    report.text = describe_cluster(command.options);
  } else {
    report.text = describe_state(command.options.state_folder);
  }
  write_all(STDOUT_FILENO, without_secrets(report.text), "standard output");
  return report.is_refused ? ExitStatus::kFailure : ExitStatus::kDone;
}

ExitStatus run_program(int argc, const char* const* argv) {
  try {
    const std::optional<Command> command = parse_command_line(argc, argv);
    return command ? execute(*command) : ExitStatus::kDone;
  } catch (const UsageError& error) {
    log(LogLevel::kError, error.what());
    return ExitStatus::kBadUsage;
  } catch (const std::exception& error) {
    if (is_out_of_memory(error)) exit_out_of_memory();
    log(LogLevel::kError, error.what());
  }
  return ExitStatus::kFailure;
}

}  // namespace
}  // namespace keyfold

int main(int argc, char** argv) { return static_cast<int>(keyfold::run_program(argc, argv)); }
