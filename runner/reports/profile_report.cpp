#include "runner/reports/profile_report.h"

#include <fmt/format.h>

#include <algorithm>

#include "io/log.h"
#include "runner/reports/readable.h"

namespace keyfold {
namespace {

double seconds_of(std::uint64_t nanoseconds) { return static_cast<double>(nanoseconds) / 1e9; }

double ratio(double part, double whole) { return whole > 0 ? part / whole : 0; }

std::string percent(double share) { return fmt::format("{:.0f}%", 100 * share); }

double worker_seconds(const Stats& stats, Counter WorkerStats::* figure) {
  return seconds_of(stats.total(&ShardStats::worker, figure));
}

double all_worker_seconds(const Stats& stats) {
  double sum = 0;
  for (const auto& [stage, figure] : kWorkerTimes) sum += worker_seconds(stats, figure);
  return sum;
}

std::string describe_busiest_stage(const Stats& stats) {
  struct Advice {
    Counter WorkerStats::* figure;
    const char* work;
    const char* remedy;
  };
  constexpr std::array kAdvice{
      Advice{&WorkerStats::decode_ns, "decoding", "more cores would help"},
      Advice{&WorkerStats::sequence_ns, "sequencing", "a larger --chunk-size may help"},
      Advice{&WorkerStats::table_ns, "the tables", "more cores would help"},
      Advice{&WorkerStats::join_ns, "joining", "more cores or --coalesce would help"},
      Advice{&WorkerStats::view_ns, "building documents", "more cores or --coalesce would help"},
      Advice{&WorkerStats::send_ns, "sending", "--coalesce would send less"},
      Advice{&WorkerStats::save_ns, "saving state", "a longer --commit-interval would help"}};
  const Advice& busiest =
      *std::ranges::max_element(kAdvice, {}, [&](const Advice& each) { return worker_seconds(stats, each.figure); });
  return fmt::format("{}, at {} of the workers' time; {}", busiest.work,
                     percent(ratio(worker_seconds(stats, busiest.figure), all_worker_seconds(stats))), busiest.remedy);
}

std::string describe_bottleneck(const RunReport& report) {
  const Stats& stats = report.stats;
  const double run_seconds = stats.run_ns.as_seconds();
  const auto of_run = [run_seconds](std::uint64_t nanoseconds) { return ratio(seconds_of(nanoseconds), run_seconds); };
  const auto of_workers = [&](Counter WorkerStats::* figure) {
    return ratio(worker_seconds(stats, figure), run_seconds * static_cast<double>(stats.shards.size()));
  };

  if (const double held = of_workers(&WorkerStats::blocked_ns) + of_run(stats.drain_ns.get()); held > 0.25) {
    return fmt::format(
        "the broker or whatever reads the output, waited for {} of the time; --coalesce or compression would send less",
        percent(held));
  }
  if (stats.spills.get() > 0 && of_workers(&WorkerStats::idle_ns) < 0.3)
    return "the state, which has outgrown its memory and is read from disk; a larger --memory would help";
  // The workers go on during a commit, until they hold too many records.
  if (const double commits = std::min(of_run(stats.commit_ns.get()), of_workers(&WorkerStats::idle_ns));
      commits > 0.3) {
    return fmt::format("committing, at {} of the time; a longer --commit-interval would help", percent(commits));
  }
  const double idle = of_workers(&WorkerStats::idle_ns);
  if (idle < 0.3) return describe_busiest_stage(stats);
  const auto reader =
      std::ranges::max_element(stats.sources, {}, [](const SourceStats& source) { return source.busy_ns.get(); });
  if (const double busy = of_run(reader->busy_ns.get()); busy > 0.5) {
    return fmt::format(
        "the reader of {}, which is one thread and was busy {} of the time; several smaller compressed files, or plain "
        "JSON Lines, use more cores",
        report.plan.source_names[static_cast<std::size_t>(reader - stats.sources.begin())], percent(busy));
  }
  if (of_run(stats.total(&SourceStats::credit_wait_ns)) < 0.4)
    return fmt::format("the input: the workers waited for it {} of the time", percent(idle));
  if (const double skew = shard_skew(stats); skew > 1.5) {
    return fmt::format(
        "one shard, with {:.1f} times the average writes: a hot key, or partitions that do not divide among the "
        "workers",
        skew);
  }
  return describe_busiest_stage(stats);
}

std::string average(std::uint64_t items, std::uint64_t batches) {
  return readable_count(batches == 0 ? 0 : items / batches);
}

// A plain feed's table does its view's work, so that operator is left out.
void add_operator_lines(const RunReport& report, std::vector<std::string>& lines) {
  const Plan& plan = report.plan;
  static constexpr std::string_view kLine = "{:>9}{:>15}{:>11}  {}";
  bool has_heading = false;
  for (std::size_t index = 0; index < plan.operators.size(); ++index) {
    const auto is_feed = [&plan](const Edge& edge) {
      return edge.from.is_table && plan.is_plain_feed(edge.from.index);
    };
    if (std::ranges::any_of(plan.operators[index].inputs, is_feed)) continue;
    if (!std::exchange(has_heading, true))
      lines.push_back(fmt::format(kLine, "Seconds", "rows in", "bytes in", "operator"));
    const OperatorCost cost(plan, report.stats, index);
    lines.push_back(fmt::format(kLine, fmt::format("{:.3f}", cost.seconds), readable_count(cost.rows),
                                readable_bytes(static_cast<double>(cost.bytes)),
                                fmt::format("{}: {}", cost.topic, cost.title)));
  }
}

}  // namespace

OperatorCost::OperatorCost(const Plan& plan, const Stats& stats, std::size_t index)
    : topic(plan.views[plan.operators[index].view].topic),
      title(plan.operators[index].title),
      rows(stats.total(&ShardStats::operators, index, &OperatorStats::rows)),
      bytes(stats.total(&ShardStats::operators, index, &OperatorStats::bytes)),
      seconds(seconds_of(stats.total(&ShardStats::operators, index, &OperatorStats::busy_ns))) {}

std::string name_bottleneck(const RunReport& report) {
  return fmt::format("The bottleneck is {}.", describe_bottleneck(report));
}

double shard_skew(const Stats& stats) {
  std::uint64_t most = 0;
  for (const ShardStats& shard : stats.shards) most = std::max(most, shard.writes());
  return ratio(static_cast<double>(most * stats.shards.size()),
               static_cast<double>(stats.total(&ShardStats::tables, &TableStats::writes)));
}

void log_profile(const RunReport& report) {
  const Stats& stats = report.stats;
  std::vector<std::string> lines{"Seconds  "};
  for (const auto& [stage, figure] : kWorkerTimes) lines.back() += fmt::format("{:>9}", stage);
  lines.back() += fmt::format("{:>13}", "writes");
  for (const ShardStats& shard : stats.shards) {
    lines.push_back(fmt::format("worker {:<2}", lines.size() - 1));
    for (const auto& [stage, figure] : kWorkerTimes)
      lines.back() += fmt::format("{:9.3f}", (shard.worker.front().*figure).as_seconds());
    lines.back() += fmt::format("{:>13}", readable_count(shard.writes()));
  }
  lines.emplace_back("share    ");
  for (const auto& [stage, figure] : kWorkerTimes)
    lines.back() += fmt::format("{:>9}", percent(ratio(worker_seconds(stats, figure), all_worker_seconds(stats))));
  add_operator_lines(report, lines);

  for (std::size_t index = 0; index < stats.sources.size(); ++index) {
    const SourceStats& source = stats.sources[index];
    lines.push_back(
        fmt::format("Reader of {}: {:.3f} s busy, {:.3f} s waiting for credits, {:.3f} s for input or a core",
                    report.plan.source_names[index], source.busy_ns.as_seconds(), source.credit_wait_ns.as_seconds(),
                    source.input_wait_ns.as_seconds()));
  }
  lines.push_back(fmt::format("Commits: {} in {:.3f} s. Last acknowledgements: {:.3f} s",
                              readable_count(stats.checkpoints.get()), stats.commit_ns.as_seconds(),
                              stats.drain_ns.as_seconds()));
  const auto total = [&stats](Counter WorkerStats::* figure) { return stats.total(&ShardStats::worker, figure); };
  lines.push_back(
      fmt::format("Average batches: {} records a chunk, {} changes between stages, {} records to the output",
                  average(stats.total(&SourceStats::records), stats.total(&SourceStats::chunks)),
                  average(total(&WorkerStats::changes), total(&WorkerStats::change_batches)),
                  average(stats.total(&ShardStats::views, &ViewStats::upserts) +
                              stats.total(&ShardStats::views, &ViewStats::tombstones),
                          total(&WorkerStats::output_batches))));
  lines.push_back(fmt::format("Shard skew: the busiest has {:.2f} times the average writes", shard_skew(stats)));
  lines.push_back(name_bottleneck(report));
  for (const std::string& line : lines) log(LogLevel::kInfo, line);
}

}  // namespace keyfold
