#include "runner/run.h"

#include <fmt/core.h>

#include <algorithm>
#include <filesystem>

#include "engine/engine.h"
#include "io/errors.h"
#include "io/log.h"
#include "io/rows/json_row_patcher.h"
#include "io/state/disk_storage.h"
#include "pipeline/planner.h"
#include "runner/commit_protocol.h"
#include "runner/destination.h"
#include "runner/open_sources.h"
#include "runner/reports/run_monitor.h"

namespace keyfold {
namespace {

bool reads_a_pipe(const SourceConfig& source) {
  return std::ranges::any_of(source.files, [](const std::string& path) {
    return path == "-" || std::filesystem::is_fifo(path) || std::filesystem::is_character_file(path);
  });
}

// Whether a failed transaction is tried again from the last checkpoint.
class Restarts {
 public:
  // Aborts the transaction first.
  [[nodiscard]] bool may_restart(CommitProtocol& commits, const Pipeline& pipeline) {
    constexpr int kMaxInARow = 3;
    if (!commits.abort()) return false;
    has_committed_ = has_committed_ || commits.has_committed();
    if (commits.has_committed()) count_in_a_row_ = 0;
    return ++count_in_a_row_ <= kMaxInARow && std::ranges::none_of(pipeline.sources, reads_a_pipe);
  }
  // By an earlier attempt, whose state even --rebuild must then keep.
  [[nodiscard]] bool has_committed() const { return has_committed_; }

 private:
  bool has_committed_ = false;
  int count_in_a_row_ = 0;
};

Timeline fresh_timeline(bool has_adopted, const RunOptions& options) {
  if (has_adopted && !options.verifies && !options.is_quiet) {
    log(LogLevel::kInfo,
        "the topic already has records: holding output until caught up, then sending only the difference");
  }
  const bool is_adopting = has_adopted || options.verifies;
  return {.is_adopting = is_adopting, .prunes = is_adopting && (options.prunes || options.verifies)};
}

}  // namespace

FinishedRun run_pipeline(const Pipeline& pipeline, const RunOptions& options, StopRequest& stop, Teardown teardown) {
  RunOutputs outputs(options);
  const std::unique_ptr<Storage> storage =
      options.state_folder.empty() ? nullptr : lock_state_folder(options.state_folder);

  for (Restarts restarts;; stop.note_nothing_to_drain()) {
    // Check. Whatever is local, or wrong with a source, fails before any topic is created.
    const InputPlan inputs = plan_inputs(pipeline, options);
    const OpenSources opened = open_sources(inputs, options);

    // Open.
    const OutputTopics topics(pipeline, options);
    const Plan plan = plan_stages(pipeline, options, inputs, topics.limits());
    Destination destination(plan, options, topics);
    std::unique_ptr<CommitProtocol> commits;
    if (storage) {
      const CommitProtocol::Identity identity{options.name, inputs.definition, !options.kafka.brokers.empty()};
      commits =
          std::make_unique<CommitProtocol>(StateFolder(*storage), destination.open_progress(*storage), plan, identity);
    }
    JsonRowPatcher patcher(inputs.tables, plan.shard_count);
    Engine engine(plan, opened.sources, patcher, destination.sink(), outputs.input_reporter, commits.get());
    RunMonitor monitor(options, outputs, {plan, engine, opened.progress, destination});
    if (outputs.trace) engine.trace_to(*outputs.trace);

    // Recover: from the last checkpoint, or else from what the topics hold.
    std::optional<Timeline> start;
    if (commits && (!options.rebuilds || restarts.has_committed()))
      start = commits->recover(opened.sources, [&engine](std::string_view block) { engine.restore(block); });
    if (start) {
      start->prunes = start->prunes || (options.prunes && !options.rebuilds);
    } else {
      for (const auto& source : opened.sources) source->start_afresh();
      const bool has_adopted = !options.no_adopt && topics.adopt(inputs, plan, engine);
      if (commits) commits->start_afresh();
      start = fresh_timeline(has_adopted, options);
    }

    // Run. The engine calls on `commits` to commit at each checkpoint, and at its end.
    Outcome outcome = Outcome::kDone;
    try {
      const StopRequest::Scope stop_on_request(stop, [&engine] { engine.stop(); });
      const std::unique_ptr<ProgressBar> bar = monitor.show_progress();
      outcome = engine.run(*start);
    } catch (const DeliveryError& error) {
      // Restart.
      monitor.report_failure();
      if (!commits || !restarts.may_restart(*commits, pipeline) || stop.is_made()) throw;
      log(LogLevel::kWarning, fmt::format("{}; going on from the last checkpoint", error.what()));
      continue;
    } catch (const std::exception&) {
      monitor.report_failure();
      throw;
    }

    // Close.
    destination.wait_until_visible();
    if (teardown == Teardown::kLeaveToExit) engine.leave_state_unfreed();
    const RunReport report = monitor.report(outcome);
    topics.show_embedded(plan);
    return {monitor.conclude(report, outcome, *start), report_as_json(report)};
  }
}

}  // namespace keyfold
