#include "pipeline/run_options.h"

#include <fmt/core.h>
#include <sched.h>

#include <algorithm>
#include <fstream>
#include <thread>

#include "io/json/json_parser.h"
#include "pipeline/settings/parsing.h"

namespace keyfold {
namespace {

void require_usage(bool is_met, std::string_view message) {
  if (!is_met) throw UsageError(std::string(message));
}

// The cores that this process may use, after its affinity and its container's quota.
std::uint32_t usable_cores() {
  cpu_set_t allowed;
  std::uint32_t cores =
      ::sched_getaffinity(0, sizeof allowed, &allowed) == 0 ? CPU_COUNT(&allowed) : std::thread::hardware_concurrency();
  std::uint32_t quota = 0;
  std::uint32_t period = 0;
  if (std::ifstream("/sys/fs/cgroup/cpu.max") >> quota >> period && period > 0) {
    cores = std::min(cores, (quota + period - 1) / period);
  }
  return std::max(cores, 1U);
}

KafkaSettings merge_kafka_settings(const RunSettings& flags, KafkaSettings settings) {
  const auto take_brokers = [&settings] {
    for (const char* name : {"metadata.broker.list", "bootstrap.servers"}) {
      if (const auto property = settings.properties.extract(name)) settings.brokers = property.mapped();
    }
  };
  take_brokers();
  for (const Properties* overrides : {&flags.file_properties, &flags.properties}) {
    for (const auto& [name, value] : *overrides) settings.properties[name] = value;
  }
  take_brokers();
  return settings;
}

void settle_destination(const Pipeline& pipeline, RunOptions& options) {
  const bool is_embedded = options.brokers == "embedded";
  options.kafka = options.source_kafka = merge_kafka_settings(options, pipeline.kafka);
  if (!options.brokers.empty()) options.kafka.brokers = options.brokers;
  if (!options.brokers.empty() && !is_embedded) options.source_kafka.brokers = options.brokers;
  if (!options.output || is_embedded) return;
  // Asking to print overrides the brokers, so that a pipeline can be tried without sending.
  const bool reads_topics =
      std::ranges::any_of(pipeline.sources, [](const SourceConfig& source) { return !source.topics.empty(); });
  require_usage(options.brokers.empty() || reads_topics, "give --brokers or --output, not both");
  options.kafka.brokers.clear();
}

void settle_delivery(RunOptions& options) {
  const bool has_real_brokers = !options.kafka.brokers.empty() && options.kafka.brokers != "embedded";
  const bool verifies = options.verifies;
  require_usage(!verifies || has_real_brokers,
                "verifying compares with a topic, so it needs --brokers and no --output");
  require_usage(!options.prunes || has_real_brokers, "--prune removes keys from a topic, so it needs --brokers");
  require_usage(!options.repairs || verifies, "--repair goes with --verify");
  require_usage(!verifies || options.repairs || !options.prunes, "when verifying, --prune goes with --repair");
  require_usage(!verifies || !(options.rebuilds || options.no_adopt),
                "--rebuild and --no-adopt do not go with verifying");
  require_usage(!options.no_adopt || !options.prunes,
                "--prune needs to look at the topic, so it does not go with --no-adopt");
  require_usage(options.state_folder.empty() || options.kafka.brokers != "embedded",
                "--state-dir does not go with the embedded cluster, which forgets its topics");
  require_usage(!options.no_prune || options.rebuilds, "--no-prune goes with --rebuild");
  require_usage(!options.no_prune || !options.prunes, "give --prune or --no-prune, not both");
  require_usage(!options.migrates || !options.state_folder.empty(),
                "--migrate changes saved state, so it needs --state-dir");
  require_usage(!options.migrates || !options.rebuilds, "give --migrate or --rebuild, not both");
  options.accepts_loss = options.prunes || options.no_prune;
  options.prunes = options.prunes || (options.rebuilds && !options.no_prune);
  if (!verifies) return;
  // Verifying reads the sources afresh, to their present end, and leaves the state alone.
  options.state_folder.clear();
  options.is_cluster = false;
  options.slice_count = 1;
  options.follows = false;
  options.ends_when_caught_up = true;
}

// Each producer has one lock and one thread per broker, and a couple of workers can keep it busy. Two beat one even on
// two cores.
std::uint32_t count_producers(const RunOptions& options) {
  const bool is_transactional = !options.state_folder.empty();
  if (options.producers == 0)
    return is_transactional ? 1 : std::max(std::min(options.workers, 2U), options.workers / 2);
  const std::uint32_t count = parse_count("--producers", std::to_string(options.producers), options.workers);
  require_usage(!is_transactional || count == 1, "--state-dir commits through one producer, so --producers must be 1");
  return count;
}

}  // namespace

void apply_log_format(const Flags& flags) {
  for (const SettingGroup<RunSettings>& group : run_settings()) {
    for (const Declaration<RunSettings>& each : group.declarations) {
      if (each.info.name != "log_format" || flags.section({each.info}).items.empty()) continue;
      RunSettings settings;
      flags.read({group.title, {each}}, settings);
      set_log_format(settings.log_format);
    }
  }
}

RunOptions make_run_options(const Flags& flags, const Pipeline& pipeline) {
  constexpr std::size_t kMaxChunkBytes = std::size_t{1} << 30;
  RunOptions options;
  for (const SettingGroup<RunSettings>& group : run_settings()) flags.read<RunSettings>(group, options);
  settle_destination(pipeline, options);
  options.registry = pipeline.registry;
  if (!options.registry_url.empty()) options.registry.url = options.registry_url;
  const auto has_url = [](const SourceConfig& source) { return source.url.has_value(); };
  require_usage(options.archive_folder.empty() || std::ranges::any_of(pipeline.sources, has_url),
                "--archive saves what arrives from a URL, and no source has one");
  settle_delivery(options);
  options.slice.count = options.slice_count;
  require_usage(options.kafka.brokers.empty() || !options.registry.url.empty() ||
                    std::ranges::count(pipeline.views, RecordEncoding::kAvro, &ViewConfig::encoding) == 0,
                "Avro needs a schema registry: give --registry, or 'url' under [registry]");
  require_usage(options.max_record_bytes <= kMaxJsonBytes,
                fmt::format("--max-record-size can be at most {}GiB", kMaxJsonBytes >> 30));

  if (options.name.empty()) options.name = pipeline.name.empty() ? pipeline.views.front().topic : pipeline.name;
  if (options.workers == 0) options.workers = std::min(usable_cores(), kMaxWorkers);
  options.producers = count_producers(options);
  options.memory = plan_memory(options.memory_bytes, options.workers, pipeline.sources.size());
  options.kafka.read_ahead_bytes = options.memory.read_ahead_bytes;
  // Each worker gets a share of each chunk, and small shares cost more to hand over than to apply.
  if (options.chunk_bytes == 0) options.chunk_bytes = std::clamp<std::size_t>(options.workers, 16, 64) * (16 << 10);
  options.chunk_bytes = std::min(options.chunk_bytes, kMaxChunkBytes);
  return options;
}

RunOptions parse_run_flags(const std::vector<std::string>& words, const Pipeline& pipeline) {
  std::vector<SettingInfo> settings;
  for (const SettingGroup<RunSettings>& group : run_settings())
    std::ranges::move(group.infos(), std::back_inserter(settings));
  Flags flags;
  flags.parse(settings, words);
  apply_log_format(flags);
  return make_run_options(flags, pipeline);
}

}  // namespace keyfold
