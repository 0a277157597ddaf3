#include "runner/reports/run_monitor.h"

#include <fmt/core.h>
#include <unistd.h>

#include <array>
#include <set>

#include "io/rows/named_fields.h"
#include "runner/destination.h"
#include "runner/reports/profile_report.h"

namespace keyfold {
namespace {

void warn_about_unseen_fields(const std::deque<ReadProgress>& sources) {
  std::set<const FieldSightings*> reported;
  for (const ReadProgress& source : sources) {
    for (const auto& table : source.sightings) {
      if (!reported.insert(table.get()).second) continue;
      for (const std::string& unseen : table->describe_unseen()) log(LogLevel::kWarning, unseen);
    }
  }
}

}  // namespace

RunOutputs::RunOutputs(const RunOptions& options) : input_reporter(options) {
  if (!options.stats_path.empty()) std::ignore = FileDescriptor::open_to_replace(options.stats_path);
  if (!options.trace_path.empty()) trace.emplace(options.trace_path);
}

RunMonitor::RunMonitor(const RunOptions& options, const RunOutputs& outputs, const MetricsSources& run)
    : options_(options),
      outputs_(outputs),
      run_(run),
      metrics_(options.metrics_address.empty() || options.is_cluster
                   ? nullptr
                   : std::make_unique<MetricsServer>(options.metrics_address)),
      entry_(metrics_.get(), run) {}

std::unique_ptr<ProgressBar> RunMonitor::show_progress() const {
  const bool prints = options_.verifies || (options_.kafka.brokers.empty() && options_.output != OutputFormat::kNull);
  const bool is_shown = !options_.is_quiet && options_.slice.is_whole() && options_.log_format == LogFormat::kPlain &&
                        ::isatty(STDERR_FILENO) != 0 && (!prints || ::isatty(STDOUT_FILENO) == 0);
  return is_shown ? std::make_unique<ProgressBar>(run_.engine.stats(), run_.progress) : nullptr;
}

RunReport RunMonitor::report(Outcome outcome) const {
  return write_report(std::array{"done", "stopped", "bad_input", "prune_refused"}[static_cast<std::size_t>(outcome)]);
}

RunReport RunMonitor::write_report(std::string_view outcome) const {
  RunReport report{run_.plan, run_.engine.stats(),      options_.name,
                   outcome,   watch_.elapsed_seconds(), outputs_.input_reporter.warning_counts()};
  if (!options_.stats_path.empty()) {
    const FileDescriptor file = FileDescriptor::open_to_replace(options_.stats_path);
    write_all(file.number(), report_as_json(report), options_.stats_path);
  }
  return report;
}

ExitStatus RunMonitor::conclude(const RunReport& report, Outcome outcome, const Timeline& start) const {
  const bool is_unfinished = start.is_adopting && (!run_.engine.is_caught_up() || outcome == Outcome::kBadInput);
  if (is_unfinished)
    log(LogLevel::kWarning, "the run ended before it was caught up, so the difference from the topic is not known");
  if (!options_.is_quiet && !options_.verifies) {
    if (outcome != Outcome::kBadInput) warn_about_unseen_fields(run_.progress);
    log_summary(report);
  }
  if (options_.profiles) log_profile(report);
  if (outcome == Outcome::kBadInput) return ExitStatus::kBadInput;
  if (outcome == Outcome::kPruneRefused || (options_.verifies && is_unfinished)) return ExitStatus::kFailure;
  return options_.verifies ? conclude_verifying() : ExitStatus::kDone;
}

ExitStatus RunMonitor::conclude_verifying() const {
  const VerifySink& verifier = *run_.destination.verifier();
  const std::uint64_t missing = verifier.missing_count;
  const std::uint64_t stale = verifier.stale_count;
  const std::uint64_t extra = verifier.extra_count;
  const std::uint64_t repaired = options_.repairs ? missing + stale + (options_.prunes ? extra : 0) : 0;
  if (!options_.is_quiet)
    log(LogLevel::kInfo, fmt::format("{} missing, {} stale, {} extra; {} repaired", missing, stale, extra, repaired));
  const std::uint64_t faults = run_.engine.stats().total(&ShardStats::views, &ViewStats::faults);
  if (faults > 0) {
    log(LogLevel::kError, fmt::format("not everything was verified: {} could not be computed", faults));
    return ExitStatus::kDifferences;
  }
  return repaired == missing + stale + extra ? ExitStatus::kDone : ExitStatus::kDifferences;
}

}  // namespace keyfold
