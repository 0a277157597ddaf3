#include "pipeline/mbta_pipeline.h"

#include <fmt/core.h>

#include <algorithm>
#include <map>
#include <sstream>

#include "io/errors.h"
#include "io/framing/lines.h"
#include "pipeline/settings/types.h"

namespace keyfold {
namespace {

struct MbtaSettings {
  std::string file_name;
  std::string topic_name;
  std::string config_file;
  bool exits_at_end = false;
};

SettingGroup<MbtaSettings> mbta_settings() {
  return {"Input",
          {
              declare(&MbtaSettings::file_name, types::text("FILE"),
                      {.name = "file_name", .help = "A capture of an MBTA stream"}),
              declare(&MbtaSettings::topic_name, types::text("NAME"), {.name = "topic_name", .help = "Its topic"}),
              declare(&MbtaSettings::config_file, types::text("FILE"),
                      {.name = "config_file",
                       .help = "CSV rows: topic, api, filter type, filter id, partitions, heartbeat"}),
              declare(&MbtaSettings::exits_at_end, types::boolean(),
                      {.name = "exit_at_end", .help = "Do not follow the files"}),
          }};
}

struct Stream {
  std::string path;
  std::string topic;
  std::optional<std::uint32_t> partitions{};
  std::optional<std::chrono::milliseconds> heartbeat{};
};

std::vector<std::string> split_fields(std::string_view line) {
  std::vector<std::string> fields(1);
  bool is_quoted = false;
  for (std::size_t index = 0; index < line.size(); ++index) {
    if (is_quoted && line.substr(index).starts_with("\"\"")) {
      fields.back() += line[index++];
    } else if (line[index] == '"') {
      is_quoted = !is_quoted;
    } else if (line[index] == ',' && !is_quoted) {
      fields.emplace_back();
    } else {
      fields.back() += line[index];
    }
  }
  for (std::string& field : fields) field = trim_blanks(field);
  return fields;
}

Stream parse_row(const std::vector<std::string>& fields) {
  if (fields.size() != 6) {
    throw UsageError(fmt::format(
        "expected 6 comma-separated fields (topic, api, filter type, filter id, partitions, heartbeat), not {}",
        fields.size()));
  }
  if (fields[1].empty()) throw UsageError("the api is empty");
  if (fields[2].empty() != fields[3].empty()) throw UsageError("a filter needs both its type and its id");
  const std::string stem =
      fields[2].empty() ? "mbta-" + fields[1] : fmt::format("mbta-{}-{}-{}", fields[1], fields[2], fields[3]);
  Stream stream{fmt::format("workspace/{}.log", stem), fields[0].empty() ? stem : fields[0]};
  if (!fields[4].empty()) stream.partitions = parse_count("partitions", fields[4], kMaxPartitions);
  if (!fields[5].empty()) stream.heartbeat = parse_duration("heartbeat", fields[5]);
  return stream;
}

void add_stream(Pipeline& pipeline, const Stream& stream) {
  check_topic_name("topic", stream.topic);
  const auto table = static_cast<std::uint32_t>(std::ranges::find(pipeline.views, stream.topic, &ViewConfig::topic) -
                                                pipeline.views.begin());
  if (table == pipeline.views.size()) {
    pipeline.tables.push_back({.name = stream.topic, .key_format = KeyFormat::kText, .drop = {"id", "type"}});
    pipeline.views.push_back({stream.topic, table, stream.partitions});
  }
  // The file's name, made unique if it also feeds another topic.
  const bool is_repeated = std::ranges::count(pipeline.sources, stream.path, &SourceConfig::name) > 0;
  SourceConfig source{
      .name = is_repeated ? fmt::format("{}#{}", stream.path, pipeline.sources.size() + 1) : stream.path,
      .files = {stream.path},
      .heartbeat = stream.heartbeat};
  source.decode.routing.table = table;
  pipeline.sources.push_back(std::move(source));
}

void add_streams_from(Pipeline& pipeline, const std::string& path) {
  std::istringstream lines(read_settings_file(path));
  std::string line;
  for (int number = 1; std::getline(lines, line); ++number) {
    const std::vector<std::string> fields = split_fields(line);
    if (fields.front().starts_with('#') || std::ranges::all_of(fields, &std::string::empty)) continue;
    try {
      add_stream(pipeline, parse_row(fields));
    } catch (const UsageError& error) {
      throw UsageError(fmt::format("{}:{}: {}", path, number, error.what()));
    }
  }
  if (pipeline.sources.empty()) throw UsageError(fmt::format("{} lists no streams", path));
}

}  // namespace

std::vector<SettingInfo> mbta_flags() { return mbta_settings().infos(); }

std::string_view mbta_aliases(std::string_view flag) {
  static const std::map<std::string_view, std::string_view> aliases{
      {"--file-name", "-f"},         {"--topic-name", "-t"},
      {"--config-file", "-c"},       {"--exit-at-end", "-e"},
      {"--brokers", "--kafka-addr"}, {"--partitions", "-p"},
      {"--replication", "-r"},       {"--no-create-topics", "-d,--disable-topic-create"}};
  const auto found = aliases.find(flag);
  return found == aliases.end() ? std::string_view() : found->second;
}

Pipeline make_mbta_pipeline(Flags& flags) {
  MbtaSettings given;
  flags.read(mbta_settings(), given);
  flags.set_default("--partitions", "1");
  flags.set_default("--replication", "1");
  flags.set_default("--on-error", "skip");
  flags.set("--follow", given.exits_at_end ? "false" : "true");

  Pipeline pipeline{.kafka = {"localhost:9092"}};
  if (!given.config_file.empty() && given.file_name.empty() && given.topic_name.empty()) {
    add_streams_from(pipeline, given.config_file);
  } else if (given.config_file.empty() && !given.file_name.empty() && !given.topic_name.empty()) {
    add_stream(pipeline, {given.file_name, given.topic_name});
    pipeline.sources.front().name = "mbta";  // So that saved state outlives the file's name.
  } else {
    throw UsageError("give either --config-file, or --file-name and --topic-name");
  }
  return pipeline;
}

}  // namespace keyfold
