#include "runner/reports/metrics_server.h"

#include <fmt/core.h>
#include <prometheus/exposer.h>
#include <prometheus/metric_family.h>

#include <functional>
#include <limits>
#include <optional>

#include "io/log.h"
#include "io/time/civil_time.h"
#include "runner/destination.h"
#include "runner/reports/ready_route.h"

namespace keyfold {
namespace {

using Families = std::vector<prometheus::MetricFamily>;
using Labels = std::vector<prometheus::ClientMetric::Label>;

// Adds samples to a scrape, each with a cluster's slice as its last label.
class SampleWriter {
 public:
  SampleWriter(Families& families, std::optional<std::size_t> slice) : families_(families), slice_(slice) {}

  prometheus::ClientMetric& add_sample(std::string_view name, std::string_view help, prometheus::MetricType type,
                                       const Labels& labels = {}) {
    const std::string full_name = fmt::format("keyfold_{}", name);
    auto family = std::ranges::find(families_, full_name, &prometheus::MetricFamily::name);
    if (family == families_.end()) family = families_.insert(family, {full_name, std::string(help), type, {}});
    prometheus::ClientMetric& sample = family->metric.emplace_back();
    sample.label = labels;
    if (slice_) sample.label.push_back({"slice", std::to_string(*slice_)});
    return sample;
  }

  template <class Number>
  void add(std::string_view name, std::string_view help, const Labels& labels, Number value) {
    prometheus::ClientMetric& sample = add_sample(
        name, help, name.ends_with("_total") ? prometheus::MetricType::Counter : prometheus::MetricType::Gauge, labels);
    sample.counter.value = sample.gauge.value = static_cast<double>(value);
  }

 private:
  Families& families_;
  std::optional<std::size_t> slice_;
};

class Scrape : private SampleWriter {
 public:
  Scrape(const SampleWriter& out, const MetricsSources& sources)
      : SampleWriter(out), sources_(sources), stats_(sources.engine.stats()) {}

  void add_health() {
    add("caught_up", "1 once every source has reached the end that it had at the start.", {},
        sources_.engine.is_caught_up() ? 1 : 0);
  }

  void add_figures() {
    for (std::size_t source = 0; source < stats_.sources.size(); ++source) add_source(source);
    for (std::size_t table = 0; table < sources_.plan.tables.size(); ++table) add_table(table);
    for (std::size_t view = 0; view < sources_.plan.views.size(); ++view) add_topic(view);
    add_stage_times();
    add("steps_total", "Steps applied.", {}, stats_.steps.get());
    add("checkpoints_total", "Checkpoints committed.", {}, stats_.checkpoints.get());
    add("spills_total", "Times that the state outgrew its memory, and was written to disk.", {}, stats_.spills.get());
    add("queue_depth", "Items waiting in a queue.", {{"queue", "chunks"}}, sources_.engine.chunks_in_flight());
    add("queue_depth", "", {{"queue", "unacknowledged_records"}}, sources_.destination.unacknowledged_count());
    add_latencies();
  }

 private:
  void add_source(std::size_t source) {
    const Labels labels{{"source", without_secrets(sources_.plan.source_names[source])}};
    const SourceStats& stats = stats_.sources[source];
    const ReadProgress& progress = sources_.progress[source];
    const std::uint64_t done_bytes = progress.done_bytes;
    add("source_records_total", "Records read.", labels, stats.records.get());
    add("source_bytes_total", "Bytes read, after decompression.", labels, stats.bytes.get());
    add("source_bad_records_total", "Bad records.", labels, stats.bad_records.get());
    add("source_lag_bytes", "Bytes of files not yet read.", labels,
        std::max<std::uint64_t>(progress.total_bytes, done_bytes) - done_bytes);
    add("source_lag_records", "Offsets of source topics not yet read.", labels, progress.lag_records.load());
    add("source_connected", "0 while a URL or database is not streaming.", labels, progress.is_connected ? 1 : 0);
    add("source_reconnects_total", "Times that a URL or database was tried again.", labels, progress.reconnects.load());
    add("source_awaits_registry", "1 while the schema registry is being waited for.", labels,
        progress.awaits_registry ? 1 : 0);
    add("source_transaction_wait_seconds", "How long the missing parts of a transaction have been waited for.", labels,
        static_cast<double>(progress.transaction_wait_ms) / 1e3);
    if (const std::int64_t since_ms = progress.unread_since_ms; progress.has_times) {
      add("source_lag_seconds", "The age of the oldest change that is not yet read.", labels,
          since_ms == 0 ? 0 : static_cast<double>(std::max<std::int64_t>(wall_clock_ms() - since_ms, 0)) / 1e3);
    }
    if (!progress.has_slot) return;
    add("source_slot_lag_bytes", "PostgreSQL's log that is not yet acknowledged.", labels,
        progress.slot_lag_bytes.load());
    add("source_slot_kept_bytes", "PostgreSQL's log that the slot keeps on the server.", labels,
        progress.slot_kept_bytes.load());
  }

  void add_table(std::size_t table) {
    const Labels labels{{"table", sources_.plan.tables[table].name}};
    add("table_keys", "Keys held.", labels, stats_.total(&ShardStats::tables, table, &TableStats::keys));
    add("table_bytes", "Memory of the keys and rows.", labels,
        stats_.total(&ShardStats::tables, table, &TableStats::bytes));
    if (!sources_.plan.tables[table].has_stamps()) return;
    add("table_older_changes_total", "Changes ignored for their version.", labels,
        stats_.total(&ShardStats::tables, table, &TableStats::older));
    add("table_expired_rows_total", "Rows that expired, or arrived expired.", labels,
        stats_.total(&ShardStats::tables, table, &TableStats::expired));
  }

  void add_topic(std::size_t view) {
    const prometheus::ClientMetric::Label topic{"topic", sources_.plan.views[view].topic};
    const auto total = [&](Counter ViewStats::* figure) { return stats_.total(&ShardStats::views, view, figure); };
    add("topic_records_total", "Records sent.", {topic, {"kind", "upsert"}}, total(&ViewStats::upserts));
    add("topic_records_total", "", {topic, {"kind", "tombstone"}}, total(&ViewStats::tombstones));
    add("topic_bytes_total", "Bytes of keys and values sent.", {topic}, total(&ViewStats::bytes));
    add("topic_too_large_total", "Documents too large to send.", {topic}, total(&ViewStats::too_large));
    add("topic_faults_total", "Documents that a query could not compute.", {topic}, total(&ViewStats::faults));
  }

  void add_stage_times() {
    for (const auto& [stage, figure] : kWorkerTimes) {
      add("stage_seconds_total", "Time that the workers spent in a stage.", {{"stage", stage}},
          static_cast<double>(stats_.total(&ShardStats::worker, figure)) / 1e9);
    }
  }

  void add_latencies() {
    const LatencyHistogram& latencies = sources_.destination.latencies();
    auto& histogram = add_sample("delivery_latency_seconds", "From producing a record until Kafka acknowledged it.",
                                 prometheus::MetricType::Histogram)
                          .histogram;
    for (std::size_t bucket = 0; bucket < latencies.counts.size(); ++bucket) {
      histogram.sample_count += latencies.counts[bucket];
      histogram.bucket.push_back(
          {histogram.sample_count, bucket < LatencyHistogram::kBoundsUs.size()
                                       ? static_cast<double>(LatencyHistogram::kBoundsUs[bucket]) / 1e6
                                       : std::numeric_limits<double>::infinity()});
    }
    histogram.sample_sum = static_cast<double>(latencies.sum_us) / 1e6;
  }

  const MetricsSources& sources_;
  const Stats& stats_;
};

void add_slice(SampleWriter out, const SliceGauges& slice) {
  const bool is_standby = slice.role == SliceGauges::Role::kStandby;
  out.add("slice_owned", "1 if the slice is assigned to this instance.", {},
          slice.role == SliceGauges::Role::kOwner ? 1 : 0);
  out.add("slice_takeovers_total", "Times that this instance has started on the slice.", {},
          slice.takeover_count.load());
  out.add("slice_warm", "1 if this instance is a standby that has the slice's state.", {},
          is_standby && slice.is_warm ? 1 : 0);
  if (is_standby)
    out.add("slice_standby_lag_records", "Offsets of the state topic not yet read.", {},
            slice.standby_lag_records.load());
}

}  // namespace

class MetricsServer::Route final : public prometheus::Collectable {
 public:
  Route(const MetricsServer& server, bool has_figures) : server_(server), has_figures_(has_figures) {}

  [[nodiscard]] Families Collect() const override {
    Families families;
    SampleWriter(families, std::nullopt).add("up", "1 while the pipeline runs.", {}, 1);
    for (std::size_t slice = 0; slice < server_.slices_.size() && has_figures_; ++slice)
      add_slice({families, slice}, server_.slices_[slice]);
    const std::lock_guard lock(server_.mutex_);
    for (const auto& [slice, run] : server_.runs_) {
      Scrape scrape({families, server_.slices_.empty() ? std::nullopt : std::optional<std::size_t>(slice)}, run);
      scrape.add_health();
      if (has_figures_) scrape.add_figures();
    }
    return families;
  }

 private:
  const MetricsServer& server_;
  bool has_figures_;
};

MetricsServer::Entry::Entry(MetricsServer* server, const MetricsSources& run)
    : server_(server), slice_(run.plan.slice.index) {
  if (server == nullptr) return;
  const std::lock_guard lock(server->mutex_);
  server->runs_.emplace(slice_, run);
}

MetricsServer::Entry::~Entry() {
  if (server_ == nullptr) return;
  const std::lock_guard lock(server_->mutex_);
  server_->runs_.erase(slice_);
}

MetricsServer::MetricsServer(const std::string& address, std::span<const SliceGauges> slices)
    : slices_(slices), metrics_(std::make_shared<Route>(*this, true)), health_(std::make_shared<Route>(*this, false)) {
  if (!slices.empty()) ready_ = std::make_unique<ReadyRoute>(address, [this] { return is_ready(); });
  try {
    exposer_ = std::make_unique<prometheus::Exposer>(address, 2, ready_ ? ReadyRoute::callbacks() : nullptr);
  } catch (const std::exception&) {
    throw std::runtime_error(
        fmt::format("cannot listen on {} for --metrics: the port is in use, or the host is not this machine", address));
  }
  exposer_->RegisterCollectable(metrics_, "/metrics");
  exposer_->RegisterCollectable(health_, "/health");
}

MetricsServer::~MetricsServer() = default;

bool MetricsServer::is_ready() const {
  const std::lock_guard lock(mutex_);
  bool has_role = false;
  for (std::uint32_t slice = 0; slice < slices_.size(); ++slice) {
    const SliceGauges& gauges = slices_[slice];
    const SliceGauges::Role role = gauges.role;
    if (role == SliceGauges::Role::kNone) continue;
    has_role = true;
    const auto run = runs_.find(slice);
    const bool is_caught_up = gauges.is_finished || (run != runs_.end() && run->second.engine.is_caught_up());
    if (!(role == SliceGauges::Role::kOwner ? is_caught_up : gauges.is_warm.load())) return false;
  }
  return has_role;
}

}  // namespace keyfold
