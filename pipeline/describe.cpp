#include "pipeline/describe.h"

#include <fmt/core.h>

#include <algorithm>
#include <filesystem>

#include "pipeline/pipeline_settings.h"
#include "pipeline/settings/toml_file.h"

namespace keyfold {
namespace {

void forbid_both(const SettingValue& section, std::string_view what, const char* first, const char* second) {
  if (!section.has(first) || !section.has(second)) return;
  section.fail(second, fmt::format("{} takes {} or {}, not both", what, section.find(first)->label(),
                                   section.find(second)->label()));
}

TableSettings describe_table(const SettingValue& section, const std::string& name, const SettingScope& scope) {
  section.allow_only(table_settings().names(), fmt::format("[table.{}]", name));
  TableSettings table{.name = name};
  table_settings().read(section, scope, table);
  if (table.key_format == KeyFormat::kText && table.key_fields.size() > 1)
    section.fail("key", "a text key has one field only; use the key format 'json' for several");
  for (const FieldPath& field : table.key_fields) {
    if (std::ranges::count(table.key_fields, field) > 1)
      section.fail("key", fmt::format("the key names '{}' twice", field.text()));
  }
  forbid_both(section, "a table", "drop", "keep");
  return table;
}

void describe_input(const SettingValue& section, const SettingScope& scope, SourceConfig& source) {
  const auto forbid = [&section](const char* setting, std::initializer_list<const char*> others) {
    for (const char* other : others) {
      if (section.has(setting) && section.has(other))
        section.fail(other, fmt::format("'{}' does not go with '{}'", other, setting));
    }
  };
  forbid("sql", {"files", "url", "topics", "format", "table_from", "records", "snapshots", "events"});
  forbid("topics", {"files", "url", "events"});
  forbid("postgres", {"files", "url", "sql", "topics", "format", "table_from", "records", "snapshots", "events"});
  for (const char* setting : {"slot", "publication"}) {
    if (section.has(setting) && !section.has("postgres"))
      section.fail(setting, fmt::format("'{}' goes with 'postgres'", setting));
  }
  input_settings().read(section, scope, source);
  if (source.files.empty() && source.sql.empty() && !source.url && source.topics.empty() && !source.postgres)
    section.fail("files", "the source reads nothing; give it 'files', 'url', 'sql', 'postgres' or 'topics'");
}

void check_format(const SettingValue& section, const SourceConfig& source) {
  const std::string_view format = source.decode.format->name;
  const bool has_documents = source.decode.snapshots || !source.decode.records.empty();
  if (!source.topics.empty() && (format == "sse" || format == "wal2json" || has_documents)) {
    section.fail("format",
                 "topics hold one row or Debezium event per record: their format is json, upsert or debezium, without "
                 "`records` or `snapshots`");
  }
  if (!source.headers.empty() && !source.url) section.fail("format", "headers are for a URL");
  if (has_documents && format != "auto" && format != "json")
    section.fail("format", fmt::format("`records` and `snapshots` are for the json format, not {}", format));
}

SourceConfig describe_source(const SettingValue& section, const SettingScope& scope, SourceConfig source) {
  const std::vector<std::string> names = source_settings().names();
  section.allow_only(source.make_custom ? names : input_settings().names(names), source_settings().title);
  if (!source.make_custom) describe_input(section, scope, source);
  forbid_both(section, "a source", "table", "table_from");
  source_settings().read(section, scope, source);

  Routing& routing = source.decode.routing;
  if (!routing.table && !routing.table_from && !source.names_tables()) {
    if (scope.table_names.size() > 1) {
      section.fail("table",
                   "there are several tables, so the source needs 'table' (the one that all its rows go to) "
                   "or 'table_from' (the field that names it)");
    }
    routing.table = 0;
  }
  check_format(section, source);
  return source;
}

std::vector<JoinConfig> describe_joins(const SettingValue& parent, const std::string& path, const SettingScope& scope) {
  const std::string title = fmt::format("[[{}]]", path);
  const SettingGroup<JoinConfig> settings{title, join_settings().declarations};
  std::vector<JoinConfig> joins;
  for (const SettingValue& section : parent.sections("join", title)) {
    section.allow_only(settings.names({"join"}), title);
    JoinConfig join;
    settings.read(section, scope, join);
    join.joins = describe_joins(section, path + ".join", scope);
    if (join.field.size() != join.parent_field.size()) {
      section.fail("parent_field", fmt::format("'field' has {} paths and 'parent_field' has {}; they must pair up",
                                               join.field.size(), join.parent_field.size()));
    }
    if (std::ranges::count(joins, join.name, &JoinConfig::name) > 0)
      section.fail("as", fmt::format("two joins are nested as '{}'; give each its own name", join.name));
    joins.push_back(std::move(join));
  }
  return joins;
}

ViewConfig describe_view(const SettingValue& section, const SettingScope& scope, const Pipeline& so_far) {
  section.allow_only(view_settings().names({"join"}), view_settings().title);
  ViewConfig view;
  view_settings().read(section, scope, view);
  if (std::ranges::count(so_far.views, view.topic, &ViewConfig::topic) > 0) {
    section.fail("topic", fmt::format("two views write to the topic '{}'; give each its own, or feed one table "
                                      "from several sources",
                                      view.topic));
  }
  const auto reads_it = [&view](const SourceConfig& each) { return std::ranges::count(each.topics, view.topic) > 0; };
  if (std::ranges::any_of(so_far.sources, reads_it)) {
    section.fail("topic",
                 fmt::format("the topic '{}' is also a source, so the pipeline would read its own output", view.topic));
  }
  view.joins = describe_joins(section, "view.join", scope);
  return view;
}

}  // namespace

Pipeline describe_pipeline(const SettingValue& top, const std::string& folder,
                           const std::vector<MakeSource>& custom_sources) {
  top.allow_only(top_settings().names({"kafka", "source", "table", "view"}), top_settings().title);
  const SettingValue& kafka = top.section("kafka", kafka_settings().title);
  const SettingValue& tables = top.section("table", table_settings().title);
  const SettingScope scope{folder, tables.setting_names()};

  Pipeline pipeline;
  kafka.allow_only(kafka_settings().names(), kafka_settings().title);
  kafka_settings().read(kafka, scope, pipeline.kafka);
  for (const std::string& name : scope.table_names) {
    if (std::ranges::count(scope.table_names, name) > 1)
      tables.fail(name, fmt::format("the table '{}' is declared twice", name));
    pipeline.tables.push_back(describe_table(tables.section(name, fmt::format("[table.{}]", name)), name, scope));
  }
  for (const SettingValue& section : top.sections("source", source_settings().title)) {
    const std::size_t index = pipeline.sources.size();
    SourceConfig source =
        describe_source(section, scope,
                        {.name = fmt::format("source{}", index + 1),
                         .make_custom = index < custom_sources.size() ? custom_sources[index] : nullptr});
    if (std::ranges::count(pipeline.sources, source.name, &SourceConfig::name) > 0)
      section.fail("name", fmt::format("two sources are named '{}'; give each its own name", source.name));
    pipeline.sources.push_back(std::move(source));
  }
  for (const SettingValue& section : top.sections("view", view_settings().title))
    pipeline.views.push_back(describe_view(section, scope, pipeline));
  if (pipeline.sources.empty()) top.fail("source", "the pipeline has no source; add a [[source]] section");
  if (pipeline.views.empty()) top.fail("view", "the pipeline has no view; add a [[view]] section");
  top_settings().read(top, scope, pipeline);
  return pipeline;
}

Pipeline read_pipeline_file(const std::string& path) {
  return describe_pipeline(read_toml_file(path), std::filesystem::path(path).parent_path());
}

}  // namespace keyfold
