#include "runner/reports/run_report.h"

#include <fmt/format.h>

#include <algorithm>
#include <fstream>
#include <vector>

#include "io/json/json_text.h"
#include "io/log.h"
#include "runner/reports/profile_report.h"
#include "runner/reports/readable.h"

namespace keyfold {
namespace {

struct Totals {
  explicit Totals(const Stats& stats)
      : read(stats.total(&SourceStats::records)),
        bytes(stats.total(&SourceStats::bytes)),
        upserts(stats.total(&ShardStats::views, &ViewStats::upserts)),
        tombstones(stats.total(&ShardStats::views, &ViewStats::tombstones)),
        unchanged(stats.total(&ShardStats::views, &ViewStats::unchanged) +
                  stats.total(&ShardStats::tables, &TableStats::unchanged)),
        bad(stats.total(&SourceStats::bad_records) + stats.total(&ShardStats::views, &ViewStats::too_large) +
            stats.total(&ShardStats::views, &ViewStats::faults)) {}

  std::uint64_t read;
  std::uint64_t bytes;
  std::uint64_t upserts;
  std::uint64_t tombstones;
  std::uint64_t unchanged;
  std::uint64_t bad;
};

// A misspelt field or table name is valid, and shows only like this.
void warn_about_idle_parts(const Plan& plan, const Stats& stats) {
  const auto warn = [&plan](const std::string& text) {
    log(LogLevel::kWarning, plan.slice.is_whole() ? text : fmt::format("in slice {}, {}", plan.slice.index, text));
  };
  const auto has_rows = [&](std::uint32_t table) {
    return stats.total(&ShardStats::tables, table, &TableStats::writes) > 0 ||
           stats.total(&ShardStats::tables, table, &TableStats::keys) > 0 ||
           stats.total(&ShardStats::tables, table, &TableStats::older) > 0 ||
           stats.total(&ShardStats::tables, table, &TableStats::expired) > 0;
  };
  for (std::uint32_t table = 0; table < plan.tables.size(); ++table) {
    if (!has_rows(table)) warn(fmt::format("table '{}' got no rows", plan.tables[table].name));
  }
  const auto has_input = [&](const Edge& edge) {
    Producer producer = edge.from;
    while (!producer.is_table && !plan.operators[producer.index].inputs.empty())
      producer = plan.operators[producer.index].inputs.front().from;
    return producer.is_table && has_rows(producer.index);
  };
  for (std::uint32_t index = 0; index < plan.operators.size(); ++index) {
    const OperatorPlan& join = plan.operators[index];
    if (join.unmatched_advice.empty() || stats.total(&ShardStats::operators, index, &OperatorStats::matches) > 0)
      continue;
    warn(fmt::format("{} of topic {} never matched{}", join.title, plan.views[join.view].topic,
                     std::ranges::all_of(join.inputs, has_input) ? fmt::format("; {}", join.unmatched_advice) : ""));
  }
}

// Not getrusage's figure, which starts at the peak of the process that launched this one.
std::uint64_t peak_resident_bytes() {
  std::ifstream status("/proc/self/status");
  std::uint64_t kibibytes = 0;
  for (std::string word; status >> word;) {
    if (word == "VmHWM:") status >> kibibytes;
  }
  return kibibytes << 10;
}

template <class Describe>
std::string json_list(std::size_t count, Describe describe) {
  std::vector<std::string> items(count);
  for (std::size_t index = 0; index < count; ++index) items[index] = describe(index);
  return fmt::format("[{}]", fmt::join(items, ","));
}

std::string describe_worker(const WorkerStats& worker) {
  std::string text;
  for (const auto& [stage, figure] : kWorkerTimes) {
    text += fmt::format(R"({}"{}":{:.6f})", text.empty() ? '{' : ',', stage, (worker.*figure).as_seconds());
  }
  return text + '}';
}

}  // namespace

void log_summary(const RunReport& report) {
  const auto& [plan, stats] = std::tie(report.plan, report.stats);
  const Totals totals(stats);
  for (const auto& [text, count] : report.warning_counts) {
    log(LogLevel::kInfo, fmt::format("{}: {} in all", text, readable_count(count)));
  }
  if (report.outcome != "bad_input" && totals.read > 0) warn_about_idle_parts(plan, stats);
  for (std::size_t table = 0; table < plan.tables.size(); ++table) {
    if (!plan.tables[table].has_stamps()) continue;
    log(LogLevel::kInfo,
        fmt::format("table '{}': {} ignored, {} expired", plan.tables[table].name,
                    readable_count(stats.total(&ShardStats::tables, table, &TableStats::older), "older change"),
                    readable_count(stats.total(&ShardStats::tables, table, &TableStats::expired), "row")));
  }
  for (std::size_t view = 0; plan.views.size() > 1 && view < plan.views.size(); ++view) {
    log(LogLevel::kInfo,
        fmt::format("topic {}: {}, {}", plan.views[view].topic,
                    readable_count(stats.total(&ShardStats::views, view, &ViewStats::upserts), "upsert"),
                    readable_count(stats.total(&ShardStats::views, view, &ViewStats::tombstones), "tombstone")));
  }
  log(LogLevel::kInfo,
      fmt::format("read {} ({}) in {}: {}, {}, {} unchanged, {} bad", readable_count(totals.read, "record"),
                  readable_bytes(static_cast<double>(totals.bytes)), readable_seconds(report.seconds),
                  readable_count(totals.upserts, "upsert"), readable_count(totals.tombstones, "tombstone"),
                  readable_count(totals.unchanged), readable_count(totals.bad)));
}

std::string report_as_json(const RunReport& report) {
  const Plan& plan = report.plan;
  const Stats& stats = report.stats;
  const Totals totals(stats);
  const std::string sources = json_list(plan.source_names.size(), [&](std::size_t index) {
    const SourceStats& source = stats.sources[index];
    return fmt::format(R"({{"name":{},"records":{},"bytes":{},"bad":{},"chunks":{},)"
                       R"("reader_seconds":{{"busy":{:.6f},"credits":{:.6f},"input":{:.6f}}}}})",
                       json_quoted(plan.source_names[index]), source.records.get(), source.bytes.get(),
                       source.bad_records.get(), source.chunks.get(), source.busy_ns.as_seconds(),
                       source.credit_wait_ns.as_seconds(), source.input_wait_ns.as_seconds());
  });
  const std::string tables = json_list(plan.tables.size(), [&](std::size_t index) {
    const auto total = [&](Counter TableStats::* figure) { return stats.total(&ShardStats::tables, index, figure); };
    return fmt::format(R"({{"name":{},"writes":{},"keys":{},"bytes":{},"older":{},"expired":{}}})",
                       json_quoted(plan.tables[index].name), total(&TableStats::writes), total(&TableStats::keys),
                       total(&TableStats::bytes), total(&TableStats::older), total(&TableStats::expired));
  });
  const std::string topics = json_list(plan.views.size(), [&](std::size_t index) {
    const auto total = [&](Counter ViewStats::* figure) { return stats.total(&ShardStats::views, index, figure); };
    return fmt::format(R"({{"name":{},"upserts":{},"tombstones":{},"bytes":{},"too_large":{},"faults":{}}})",
                       json_quoted(plan.views[index].topic), total(&ViewStats::upserts), total(&ViewStats::tombstones),
                       total(&ViewStats::bytes), total(&ViewStats::too_large), total(&ViewStats::faults));
  });
  const std::string operators = json_list(plan.operators.size(), [&](std::size_t index) {
    const OperatorCost cost(plan, stats, index);
    return fmt::format(R"({{"topic":{},"name":{},"rows":{},"bytes":{},"seconds":{:.6f}}})", json_quoted(cost.topic),
                       json_quoted(cost.title), cost.rows, cost.bytes, cost.seconds);
  });
  double longest_pause_seconds = 0;
  for (const ShardStats& shard : stats.shards)
    longest_pause_seconds = std::max(longest_pause_seconds, shard.worker.front().longest_pause_ns.as_seconds());
  const std::string workers = json_list(
      stats.shards.size(), [&](std::size_t index) { return describe_worker(stats.shards[index].worker.front()); });
  return fmt::format(
      R"({{"name":{},"outcome":"{}","seconds":{:.6f},"peak_resident_bytes":{},"read":{},"bytes":{},"steps":{},)"
      R"("checkpoints":{},"commit_seconds":{:.6f},"longest_pause_seconds":{:.6f},"spills":{},)"
      R"("upserts":{},"tombstones":{},"unchanged":{},"bad":{},"sources":{},"tables":{},"topics":{},"worker_seconds":{},)"
      R"("drain_seconds":{:.6f},"shard_skew":{:.3f},"changes":{},"change_batches":{},"output_batches":{},"bottleneck":{},)"
      R"("operators":{}}})"
      "\n",
      json_quoted(report.name), report.outcome, report.seconds, peak_resident_bytes(), totals.read, totals.bytes,
      stats.steps.get(), stats.checkpoints.get(), stats.commit_ns.as_seconds(), longest_pause_seconds,
      stats.spills.get(), totals.upserts, totals.tombstones, totals.unchanged, totals.bad, sources, tables, topics,
      workers, stats.drain_ns.as_seconds(), shard_skew(stats), stats.total(&ShardStats::worker, &WorkerStats::changes),
      stats.total(&ShardStats::worker, &WorkerStats::change_batches),
      stats.total(&ShardStats::worker, &WorkerStats::output_batches), json_quoted(name_bottleneck(report)), operators);
}

}  // namespace keyfold
