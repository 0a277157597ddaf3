#include "pipeline/pipeline_settings.h"

#include <fmt/format.h>

#include <filesystem>

#include "io/files/file_list.h"
#include "pipeline/settings/types.h"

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

std::string read_path(const SettingValue& value, const SettingScope& scope) {
  return std::filesystem::path(scope.folder) / value.as_text();
}

std::vector<std::string> read_patterns(const SettingValue& value, const SettingScope& scope) {
  std::vector<std::string> patterns = value.as_texts();
  for (std::string& pattern : patterns) pattern = pattern_in(scope.folder, pattern);
  return patterns;
}

std::vector<std::string> read_topics(const SettingValue& value, const SettingScope& /*scope*/) {
  std::vector<std::string> topics = value.as_texts();
  for (const std::string& topic : topics) check_topic_name("topic", topic);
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

// For a type that only a pipeline file has.
template <class Value>
SettingType<Value> read_by(Value (*read)(const SettingValue&, const SettingScope&)) {
  return {"", Arity::kOnce, read};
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

const SettingGroup<Pipeline>& top_settings() {
  static const SettingGroup<Pipeline> group{"the pipeline file",
                                            {
                                                declare(&Pipeline::name, types::topic_name("name"),
                                                        {.name = "name",
                                                         .help = "The pipeline's name",
                                                         .default_note = "its first topic",
                                                         .details = "`--name` overrides it",
                                                         .flag_name = kNoFlag}),
                                            }};
  return group;
}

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
                            .default_note = "auto, which tells sse from json",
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
                  {.name = "topics", .help = "Kafka topics", .flag_name = kNoFlag, .may_change = true}),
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

const SettingGroup<TableSettings>& table_settings() {
  static const SettingGroup<TableSettings> group{
      "[table.NAME]",
      {
          // The definition has the key that this resolves to.
          declare(&TableSettings::key_fields, types::field_paths(),
                  {.name = "key",
                   .help = "The key's fields",
                   .default_note = "the source's key, or else id",
                   .details = "`sql` and `postgres` have the primary key, and `topics` the Kafka key",
                   .may_change = true}),
          declare(&TableSettings::key_format, types::choice<KeyFormat>("key format", {"json", "text"}),
                  {.name = "key_format",
                   .help = "json or text",
                   .default_value = "json",
                   .default_note = "json; for feed, text if the key has one field",
                   .details = "A `json` key is `{\"id\":1}`, named and ordered as in `key`. A `text` key is one "
                              "field's bare value"}),
          declare(&TableSettings::identity, types::field_names(),
                  {.name = "identity",
                   .help = "The primary key's columns, where a change log has another key",
                   .details = "See [Keys that change](formats.md#keys-that-change)"}),
          declare(&TableSettings::drop, types::field_names(),
                  {.name = "drop",
                   .help = "Top-level fields to leave out",
                   .details = "Keys, joins and filters still see them"}),
          declare(&TableSettings::keep, types::field_names(),
                  {.name = "keep",
                   .help = "The only top-level fields to leave in",
                   .details = "It does not go with `drop`"}),
          declare(&TableSettings::where, types::filters(),
                  {.name = "where",
                   .help = "Only rows that have one of these values",
                   .details = "In a file, write `{ path = value }` or `{ path = [values] }`. Every path must match. A "
                              "row that stops qualifying is deleted"}),
          declare(&TableSettings::where_not, types::filters(),
                  {.name = "where_not",
                   .help = "Only rows that have none of these values",
                   .details = "It is written like `where`"}),
          declare(&TableSettings::where_null, types::field_paths(),
                  {.name = "where_null", .help = "Only rows where these are null or missing"}),
      }};
  return group;
}

const SettingGroup<ViewConfig>& view_settings() {
  static const SettingGroup<ViewConfig> group{
      "[[view]]",
      {
          declare(&ViewConfig::topic, types::topic_name("topic"),
                  {.name = "topic",
                   .help = "The topic; required with --brokers",
                   .details = "Without brokers, `feed` calls it `feed`",
                   .is_required = true}),
          declare(&ViewConfig::table, types::table_name(),
                  {.name = "from",
                   .help = "The table. Each of its rows gives one document, under that row's key",
                   .is_required = true,
                   .flag_name = kNoFlag}),
          declare(&ViewConfig::partitions, types::count(kMaxPartitions),
                  {.name = "partitions",
                   .help = "The topic's partition count, if keyfold creates it",
                   .default_note = "as --partitions",
                   .flag_name = kNoFlag,
                   .may_change = true}),
          declare(&ViewConfig::envelope, types::choice<Envelope>("envelope", {"upsert", "diff"}),
                  {.name = "envelope",
                   .help = "upsert or diff",
                   .default_value = "upsert",
                   .details = "See [The diff envelope](joins.md#the-diff-envelope)"}),
      }};
  return group;
}

const SettingGroup<JoinConfig>& join_settings() {
  static const SettingGroup<JoinConfig> group{
      "[[view.join]]",
      {
          declare(&JoinConfig::name, types::text("NAME"),
                  {.name = "as", .help = "The field that the matches are nested under", .is_required = true}),
          declare(&JoinConfig::table, types::table_name(),
                  {.name = "table", .help = "The table whose rows are nested", .is_required = true}),
          declare(&JoinConfig::field, types::field_paths(),
                  {.name = "field", .help = "The path, or list of paths, to match in those rows", .is_required = true}),
          declare(&JoinConfig::parent_field, types::field_paths(),
                  {.name = "parent_field", .help = "The same in the parent's rows", .is_required = true}),
          declare(&JoinConfig::many, types::boolean(),
                  {.name = "many", .help = "Nest an array of all matches, rather than the last one"}),
          declare(&JoinConfig::order_by, types::field_paths(),
                  {.name = "order_by", .help = "Paths that order the matches, ahead of their keys"}),
          declare(&JoinConfig::required, types::boolean(),
                  {.name = "required", .help = "Leave out a parent that has no match"}),
      }};
  return group;
}

}  // namespace keyfold
