#include <fmt/core.h>

#include "pipeline/run_options.h"
#include "pipeline/settings/types.h"

namespace keyfold {
namespace {

Coalescing parse_coalescing(const std::string& text) {
  if (text == "off") return {};
  if (text == "all") return {.until_caught_up = true};
  return {.window = parse_duration("--coalesce, unless off or all,", text)};
}

// There is no default host, so nothing listens by accident.
std::string parse_metrics_address(const std::string& address) {
  const std::size_t colon = address.rfind(':');
  // The server would take a comma for a second address, and '+' for every interface.
  if (colon == 0 || colon == std::string::npos || address.find_first_of(",+* ") != std::string::npos)
    throw UsageError(fmt::format("--metrics needs HOST:PORT, such as 127.0.0.1:9464, not '{}'", address));
  std::ignore = parse_count("the port of --metrics", address.substr(colon + 1), 65'535);
  return address;
}

SettingGroup<RunSettings> output_flags() {
  return {
      "Output",
      {
          declare(&RunSettings::brokers, types::text("LIST"),
                  {.name = "brokers", .help = "Kafka to produce to, or 'embedded' for an in-process cluster"}),
          declare(
              &RunSettings::registry_url, types::parsed("URL", [](const std::string& url) { return Url(url).text; }),
              {.name = "registry", .help = "The schema registry", .details = "It overrides `url` under `[registry]`"}),
          declare(&RunSettings::output, types::choice<OutputFormat>("--output", {"jsonl", "table", "null"}),
                  {.name = "output",
                   .help = "Without brokers, what to print: jsonl, table or null",
                   .default_note = "jsonl",
                   .details = "It overrides a pipeline file's brokers. `null` does all the work and prints nothing"}),
          declare(&RunSettings::properties, types::properties(),
                  {.name = "properties",
                   .help = "A librdkafka property (TLS, SASL, compression)",
                   .details = "As in kcat. It overrides `-F`",
                   .flag_name = "-X"}),
          declare(&RunSettings::file_properties, types::property_files(),
                  {.name = "property_files",
                   .help = "A file of librdkafka properties",
                   .details = "It overrides the pipeline file",
                   .flag_name = "-F"}),
          declare(&RunSettings::partitions, types::count(kMaxPartitions),
                  {.name = "partitions",
                   .help = "For topics that keyfold creates",
                   .default_note = "the broker's",
                   .details = "A view's `partitions` overrides it, and an existing topic's count overrides both. When "
                              "printing, the default is 1"}),
          declare(&RunSettings::replication, types::count(10'000),
                  {.name = "replication", .help = "For topics that keyfold creates", .default_note = "the broker's"}),
          declare(&RunSettings::topic_properties, types::properties(),
                  {.name = "topic_property",
                   .help = "For topics that keyfold creates",
                   .details = "Unless you set it, `cleanup.policy` is `compact`, or `delete` for the diff envelope"}),
          declare(&RunSettings::no_create_topics, types::boolean(),
                  {.name = "no_create_topics", .help = "Fail if a topic is missing"}),
          declare(&RunSettings::coalescing, types::parsed("WINDOW", parse_coalescing),
                  {.name = "coalesce",
                   .help = "Send only net changes: off, a duration, or all",
                   .default_value = "off",
                   .details = "A window acts as one step. `all` lasts until caught up"}),
          declare(&RunSettings::name, types::topic_name("name"),
                  {.name = "name",
                   .help = "The pipeline's name",
                   .default_note = "its first topic",
                   .details = "It gives the transactional id `keyfold-NAME` and the topic `_keyfold-NAME`"}),
      }};
}

SettingGroup<RunSettings> live_flags() {
  return {
      "Live input",
      {
          declare(&RunSettings::follows, types::boolean(),
                  {.name = "follow",
                   .help = "Keep reading files as they grow, and new matches of a glob",
                   .details = "See [Live input](live.md)"}),
          declare(&RunSettings::ends_when_caught_up, types::boolean(),
                  {.name = "until_caught_up", .help = "End when every source has reached the end it had at the start"}),
          declare(&RunSettings::heartbeat, types::duration(),
                  {.name = "heartbeat",
                   .help = "The longest wait before looking at files again",
                   .default_value = "250ms"}),
          declare(&RunSettings::stall_timeout, types::duration(),
                  {.name = "stall_timeout",
                   .help = "Reconnect to a URL that is silent for this long",
                   .default_value = "60s"}),
          declare(&RunSettings::archive_folder, types::text("DIR"),
                  {.name = "archive", .help = "Save what arrives from URLs as zstd captures"}),
          declare(
              &RunSettings::archive_bytes, types::size(),
              {.name = "archive_size", .help = "Begin a new capture after this much text", .default_value = "1GiB"}),
      }};
}

SettingGroup<RunSettings> delivery_flags() {
  return {
      "Delivery",
      {
          declare(&RunSettings::state_folder, types::text("DIR"),
                  {.name = "state_dir",
                   .help = "Resume after a stop or crash; with Kafka, exactly once",
                   .details = "See [Delivery](delivery.md)"}),
          declare(&RunSettings::commit_interval, types::duration(),
                  {.name = "commit_interval",
                   .help = "Between checkpoints",
                   .default_note = "5s, and 100ms once caught up"}),
          declare(&RunSettings::migrates, types::boolean(),
                  {.name = "migrate",
                   .help = "Accept a changed pipeline, and send only what differs",
                   .details = "See [Changing a pipeline](state.md#changing-a-pipeline)"}),
          declare(&RunSettings::rebuilds, types::boolean(),
                  {.name = "rebuild", .help = "Discard the state, read afresh, and send the net difference, pruning"}),
          declare(&RunSettings::prunes, types::boolean(),
                  {.name = "prune", .help = "Tombstone the topic's keys that the sources do not hold"}),
          declare(&RunSettings::no_prune, types::boolean(),
                  {.name = "no_prune", .help = "When rebuilding, leave the keys that the sources do not hold"}),
          declare(&RunSettings::skips_expired, types::boolean(),
                  {.name = "skip_expired",
                   .help = "Go on past a source topic's expired records, keeping the state",
                   .details = "The changes in those records never reach the output. With `transactions`, it also stops "
                              "waiting for changes that were compacted away or filtered out"}),
          declare(&RunSettings::no_adopt, types::boolean(),
                  {.name = "no_adopt", .help = "Append to a topic that has records without looking at them"}),
          declare(&RunSettings::verifies, types::boolean(),
                  {.name = "verify", .help = "Only list the topic's missing, stale and extra keys"}),
          declare(&RunSettings::repairs, types::boolean(),
                  {.name = "repair", .help = "When verifying, send the missing and stale records"}),
      }};
}

SettingGroup<RunSettings> cluster_flags() {
  return {"Several machines",
          {
              declare(&RunSettings::is_cluster, types::boolean(),
                      {.name = "cluster",
                       .help = "Keep the state in Kafka, and share the work with other instances of this name",
                       .details = "It needs `--state-dir`, for a cache. See [Several machines](cluster.md)"}),
              declare(&RunSettings::slice_count, types::count(kMaxSlices),
                      {.name = "slices",
                       .help = "How many parts a cluster's work is divided into",
                       .default_value = "1",
                       .details = "At most 256. It is fixed at the first start, and changes only with `--rebuild`"}),
          }};
}

SettingGroup<RunSettings> bad_input_flags() {
  return {"Bad input",
          {
              declare(&RunSettings::skips_bad_input, types::choice<bool>("--on-error", {"stop", "skip"}),
                      {.name = "on_error",
                       .help = "stop or skip",
                       .default_note = "stop; for mbta, skip",
                       .details = "See [Bad input](backfill.md#bad-input)",
                       .placeholder = "ACTION"}),
              declare(&RunSettings::dead_letter_path, types::text("FILE"),
                      {.name = "dead_letter", .help = "Append what is bad or skipped to this file"}),
              declare(&RunSettings::max_record_bytes, types::size(),
                      {.name = "max_record_size", .help = "The largest record or event", .default_value = "256MiB"}),
          }};
}

SettingGroup<RunSettings> running_flags() {
  return {
      "Running",
      {
          declare(&RunSettings::memory_bytes, types::size(),
                  {.name = "memory",
                   .help = "Keep memory near this, and the rest of the state on disk",
                   .default_note = "half of the machine's or container's",
                   .details = "See [State](state.md#memory)"}),
          declare(&RunSettings::workers, types::count(kMaxWorkers),
                  {.name = "workers",
                   .help = "Worker threads",
                   .default_note = "the usable cores",
                   .details = "At most 1,024. It never changes any key's records"}),
          declare(&RunSettings::producers, types::count(kMaxWorkers),
                  {.name = "producers",
                   .help = "Kafka producers",
                   .default_note = "about half the workers; with state, one",
                   .details = "At most one per worker, and two or three workers get two. A transaction belongs to one "
                              "producer, so `--state-dir` allows no more"}),
          declare(&RunSettings::chunk_bytes, types::size(),
                  {.name = "chunk_size",
                   .help = "Input bytes per unit of work",
                   .default_note = "256KiB, and up to 1MiB with over 16 workers",
                   .details = "It never changes any key's records"}),
          declare(&RunSettings::stats_path, types::text("FILE"),
                  {.name = "stats",
                   .help = "Write a JSON report of the run",
                   .details = "See [Operations](operations.md)"}),
          declare(&RunSettings::profiles, types::boolean(),
                  {.name = "profile", .help = "At the end, show where the time went and name the bottleneck"}),
          declare(&RunSettings::trace_path, types::text("FILE"),
                  {.name = "trace", .help = "Write a timeline that Perfetto opens"}),
          declare(&RunSettings::metrics_address, types::parsed("HOST:PORT", parse_metrics_address),
                  {.name = "metrics", .help = "Serve /metrics for Prometheus, and /health"}),
          declare(&RunSettings::log_format, types::choice<LogFormat>("--log-format", {"plain", "json"}),
                  {.name = "log_format", .help = "plain or json", .default_value = "plain"}),
          declare(&RunSettings::is_quiet, types::boolean(), {.name = "quiet", .help = "No progress or summary"}),
      }};
}

}  // namespace

const std::vector<SettingGroup<RunSettings>>& run_settings() {
  static const std::vector groups{output_flags(),  live_flags(),      delivery_flags(),
                                  cluster_flags(), bad_input_flags(), running_flags()};
  return groups;
}

}  // namespace keyfold
