// The settings that say where a pipeline reads, and how.
#include <fmt/format.h>

#include "io/files/file_list.h"
#include "io/kafka/topic_selection.h"
#include "io/log.h"
#include "pipeline/pipeline_settings.h"
#include "pipeline/settings/file_types.h"

namespace keyfold {
namespace {

std::vector<std::string> format_names() {
  std::vector<std::string> names;
  for (const Format& format : all_formats()) names.emplace_back(format.name);
  return names;
}

const Format* parse_format(const std::string& name) { return &all_formats()[choose("format", name, format_names())]; }

std::string read_brokers(const SettingValue& value, const SettingScope& /*scope*/) {
  std::string brokers;
  for (const std::string& broker : value.as_texts()) brokers += (brokers.empty() ? "" : ",") + broker;
  if (brokers.empty()) throw UsageError("'brokers' is empty");
  return brokers;
}

std::vector<std::string> read_patterns(const SettingValue& value, const SettingScope& scope) {
  std::vector<std::string> patterns = value.as_texts();
  for (std::string& pattern : patterns) pattern = pattern_in(scope.folder, pattern);
  return patterns;
}

std::vector<std::string> read_topics(const SettingValue& value, const SettingScope& /*scope*/) {
  std::vector<std::string> topics = value.as_texts();
  for (const std::string& topic : topics) {
    if (!topic.starts_with('^')) check_topic_name("topic", topic);
  }
  std::ignore = TopicSelection(topics);
  return topics;
}

EventNames read_events(const SettingValue& value, const SettingScope& /*scope*/) {
  if (value.kind != SettingValue::Kind::kSection)
    throw UsageError("'events' must be a table, as in events = { name = value }");
  value.allow_only({"upsert", "delete", "reset"}, "events");
  EventNames names;
  for (const auto& [setting, role] : {std::pair{"upsert", EventRole::kUpsert}, std::pair{"delete", EventRole::kErase},
                                      std::pair{"reset", EventRole::kReset}}) {
    const SettingValue* given = value.find(setting);
    if (given == nullptr) continue;
    for (const std::string& name : value.at(setting, [given] { return given->as_texts(); })) names.add(name, role);
  }
  return names;
}

SettingType<std::string> checked_name(void (*check)(std::string_view)) {
  return types::parsed("NAME", [check](const std::string& name) {
    check(name);
    return name;
  });
}

template <class Member, class Value>
Declaration<SourceConfig> declare_decoding(Member DecodeSpec::* member, SettingType<Value> type, SettingInfo info) {
  return declare_in<SourceConfig>([member](auto& source) -> auto& { return source.decode.*member; }, std::move(type),
                                  std::move(info));
}

template <class Member, class Value>
Declaration<SourceConfig> declare_routing(Member Routing::* member, SettingType<Value> type, SettingInfo info) {
  return declare_in<SourceConfig>([member](auto& source) -> auto& { return source.decode.routing.*member; },
                                  std::move(type), std::move(info));
}

}  // namespace

const SettingGroup<KafkaSettings>& kafka_settings() {
  static const SettingGroup<KafkaSettings> group{
      "[kafka]",
      {
          declare(&KafkaSettings::properties, types::properties(),
                  {.name = "properties",
                   .help = "librdkafka properties",
                   .details = "Write `{ name = value }`. `-F` and `-X` override them",
                   .flag_name = kNoFlag}),
          declare(&KafkaSettings::brokers, read_by(read_brokers),
                  {.name = "brokers",
                   .help = "The brokers, as a string or a list",
                   .details = "`--brokers` and `--output` override it",
                   .flag_name = kNoFlag}),
      }};
  return group;
}

const SettingGroup<RegistrySettings>& registry_settings() {
  const auto secret = types::parsed("TEXT", [](const std::string& text) {
    add_secret(text);
    return text;
  });
  static const SettingGroup<RegistrySettings> group{
      "[registry]",
      {
          declare(&RegistrySettings::url, types::parsed("URL", [](const std::string& url) { return Url(url).text; }),
                  {.name = "url",
                   .help = "A schema registry that speaks Confluent's API",
                   .details = "`--registry` overrides it",
                   .flag_name = kNoFlag}),
          declare(&RegistrySettings::user, types::text("NAME"),
                  {.name = "user", .help = "The user, for basic authentication", .flag_name = kNoFlag}),
          declare(&RegistrySettings::password, secret,
                  {.name = "password", .help = "That user's password", .flag_name = kNoFlag}),
          declare(&RegistrySettings::token, secret,
                  {.name = "token", .help = "A bearer token, in place of those two", .flag_name = kNoFlag}),
          declare(&RegistrySettings::ca_file, read_by(read_path),
                  {.name = "ca_file",
                   .help = "The certificates to trust",
                   .default_note = "the system's",
                   .flag_name = kNoFlag}),
      }};
  return group;
}

const SettingGroup<SourceConfig>& source_settings() {
  static const SettingGroup<SourceConfig> group{
      "[[source]]",
      {
          declare(&SourceConfig::name, types::text("NAME"),
                  {.name = "name",
                   .help = "The source's name in messages, metrics and state",
                   .default_note = "source1, source2, ...",
                   .flag_name = kNoFlag}),
          declare_decoding(&DecodeSpec::format, types::parsed("NAME", parse_format),
                           {.name = "format",
                            .help = fmt::format("One of: {}", fmt::join(format_names(), " ")),
                            .default_value = "auto",
                            .default_note = "auto, which tells sse, json, csv and avro apart",
                            .details = "See [Input formats](formats.md)"}),
          declare_decoding(&DecodeSpec::records, types::field_paths(),
                           {.name = "records",
                            .help = "The arrays that hold a JSON document's rows",
                            .details = "For the `json` format"}),
          declare_decoding(&DecodeSpec::snapshots, types::boolean(),
                           {.name = "snapshots",
                            .help = "Every JSON document replaces all rows",
                            .details = "For the `json` format"}),
          declare_decoding(&DecodeSpec::events, read_by(read_events),
                           {.name = "events",
                            .help = "More event names for the sse format",
                            .details = "Write `{ upsert = [...], delete = [...], reset = [...] }`",
                            .flag_name = kNoFlag}),
          // The definition has what this resolves to.
          declare_decoding(&DecodeSpec::decodes, types::boolean(),
                           {.name = "decode",
                            .help = "Decode Debezium's decimals, dates, times, JSON and bytes",
                            .default_note = "on for Avro and Protobuf",
                            .details = "See [Debezium](debezium.md#types)",
                            .may_change = true}),
          declare_decoding(&DecodeSpec::unwraps, types::boolean(),
                           {.name = "unwrap",
                            .help = "Take Connect's wrapper off plain rows, and obey __deleted",
                            .details = "See [Debezium](debezium.md#flattened-rows)"}),
          declare_decoding(&DecodeSpec::replays, types::choice<Replays>("replays", {"apply", "drop"}),
                           {.name = "replays",
                            .help = "apply or drop the changes that Debezium sends again",
                            .default_value = "apply",
                            .details = "See [Debezium](debezium.md#replays)"}),
          declare_decoding(&DecodeSpec::transaction_topic, types::topic_name("topic"),
                           {.name = "transactions",
                            .help = "Debezium's transaction topic, for whole transactions",
                            .details = "With `topics`. See [Debezium](debezium.md#whole-transactions)",
                            .flag_name = kNoFlag}),
          declare_decoding(&DecodeSpec::key_encoding,
                           types::choice<KeyEncoding>("key encoding", {"auto", "int32", "int64"}),
                           {.name = "key_encoding",
                            .help = "int32 or int64, for Kafka keys that are binary integers",
                            .default_value = "auto",
                            .default_note = "auto: JSON, text or a registry's",
                            .details = "With `topics`",
                            .flag_name = kNoFlag}),
          declare_routing(&Routing::table, types::table_name(),
                          {.name = "table",
                           .help = "The table that all its rows go to",
                           .details = "See [Which table a row goes to](#which-table-a-row-goes-to)",
                           .flag_name = kNoFlag}),
          declare_routing(
              &Routing::table_from, types::parsed("PATH", [](const std::string& path) { return FieldPath(path); }),
              {.name = "table_from", .help = "The field that names each row's table", .flag_name = kNoFlag}),
      }};
  return group;
}

const SettingGroup<SourceConfig>& input_settings() {
  static const SettingGroup<SourceConfig> group{
      "[[source]]",
      {
          declare(&SourceConfig::files, read_by(read_patterns),
                  {.name = "files",
                   .help = "Files, globs and folders, read as one stream",
                   .flag_name = kNoFlag,
                   .may_change = true}),
          declare(&SourceConfig::url, types::parsed("URL", [](const std::string& url) { return Url(url); }),
                  {.name = "url",
                   .help = "A live event stream",
                   .details = "With `files` too, it continues them",
                   .flag_name = kNoFlag,
                   .may_change = true}),
          declare(&SourceConfig::headers, types::http_headers(),
                  {.name = "headers",
                   .help = "An HTTP header for the URL",
                   .details = "In a file, write `{ name = value }`",
                   .flag_name = "--header",
                   .may_change = true}),
          declare(&SourceConfig::sql, read_by(read_path),
                  {.name = "sql", .help = "The file of a SQL script", .flag_name = kNoFlag, .may_change = true}),
          declare(&SourceConfig::topics, read_by(read_topics),
                  {.name = "topics",
                   .help = "Kafka topics",
                   .details = "One that starts with `^` is a regular expression, which finds new topics too",
                   .flag_name = kNoFlag,
                   .may_change = true}),
          declare_in<SourceConfig>([](auto& source) -> auto& { return source.kafka.brokers; }, read_by(read_brokers),
                                   {.name = "brokers",
                                    .help = "The brokers of those topics, if they are another cluster's",
                                    .flag_name = kNoFlag,
                                    .may_change = true}),
          declare_in<SourceConfig>([](auto& source) -> auto& { return source.kafka.properties; }, types::properties(),
                                   {.name = "properties",
                                    .help = "librdkafka properties for reading them",
                                    .details = "With `brokers`, they are the only ones. Otherwise they override the "
                                               "pipeline's",
                                    .flag_name = kNoFlag,
                                    .may_change = true}),
          declare(&SourceConfig::reads_all_partitions, types::boolean(),
                  {.name = "all_partitions",
                   .help = "Have every slice of a cluster read every partition",
                   .details = "For a topic that only looks [partitioned like the output](cluster.md#what-scales)",
                   .flag_name = kNoFlag,
                   .may_change = true}),
          declare(&SourceConfig::postgres,
                  types::parsed("ADDRESS", [](const std::string& address) { return PgAddress(address); }),
                  {.name = "postgres",
                   .help = "A PostgreSQL connection string",
                   .details = "See [PostgreSQL](postgres.md)",
                   .flag_name = kNoFlag,
                   .may_change = true}),
          declare(&SourceConfig::slot, checked_name(check_slot_name),
                  {.name = "slot",
                   .help = "The replication slot",
                   .default_note = "keyfold_ and the pipeline's name",
                   .flag_name = kNoFlag,
                   .may_change = true}),
          declare(&SourceConfig::publication, checked_name(check_publication_name),
                  {.name = "publication",
                   .help = "The publication",
                   .default_note = "keyfold_ and the pipeline's name",
                   .flag_name = kNoFlag,
                   .may_change = true}),
      }};
  return group;
}

}  // namespace keyfold
