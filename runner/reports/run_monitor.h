// All that a run tells its user: metrics and progress while it goes, and reports and an exit status at its end.
#pragma once

#include <memory>
#include <optional>

#include "io/sinks/trace_file.h"
#include "runner/exit_status.h"
#include "runner/reports/input_reporter.h"
#include "runner/reports/metrics_server.h"
#include "runner/reports/progress_bar.h"
#include "runner/reports/run_report.h"

namespace keyfold {

// The files that a run writes for people. They are opened first, so as to fail early, and outlast a restart.
struct RunOutputs {
  explicit RunOutputs(const RunOptions& options);

  InputReporter input_reporter;
  std::optional<TraceFile> trace;
};

// For one attempt: a restart gets a new one.
class RunMonitor {
 public:
  // Begins to serve --metrics, except in a cluster, whose slices share a server.
  RunMonitor(const RunOptions& options, const RunOutputs& outputs, const MetricsSources& run);

  // Null if there is no terminal to spare.
  [[nodiscard]] std::unique_ptr<ProgressBar> show_progress() const;

  // These two write --stats. A failure has no summary, which would count records that may not have arrived.
  void report_failure() const { std::ignore = write_report("failed"); }
  [[nodiscard]] RunReport report(Outcome outcome) const;
  // Logs the summary.
  [[nodiscard]] ExitStatus conclude(const RunReport& report, Outcome outcome, const Timeline& start) const;

 private:
  [[nodiscard]] RunReport write_report(std::string_view outcome) const;
  [[nodiscard]] ExitStatus conclude_verifying() const;

  const RunOptions& options_;
  const RunOutputs& outputs_;
  MetricsSources run_;
  Stopwatch watch_;
  std::unique_ptr<MetricsServer> metrics_;
  MetricsServer::Entry entry_;
};

}  // namespace keyfold
