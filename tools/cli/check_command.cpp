#include "tools/cli/check_command.h"

#include <fmt/format.h>

#include "io/errors.h"
#include "io/files/file_list.h"
#include "io/json/json_text.h"
#include "io/log.h"
#include "io/state/disk_storage.h"
#include "pipeline/planner.h"
#include "runner/recovery.h"

namespace keyfold {
namespace {

std::string list_paths(const std::vector<FieldPath>& paths) {
  std::string list;
  for (const FieldPath& path : paths) list += (list.empty() ? "" : ", ") + path.text();
  return paths.size() > 1 ? fmt::format("({})", list) : list;
}

std::string describe_source(const SourceConfig& source) {
  for (const std::string& pattern : source.sql.empty() ? source.files : std::vector{source.sql}) {
    if (match_files(pattern).empty()) log(LogLevel::kWarning, fmt::format("no file matches {}", pattern));
  }
  if (!source.sql.empty()) return fmt::format("source {}: sql {}\n", source.name, source.sql);
  std::vector<std::string> inputs = source.files;
  if (source.url) inputs.push_back(source.url->shown);
  for (const std::string& topic : source.topics) inputs.push_back("topic " + topic);
  return fmt::format("source {}: {} from {}\n", source.name, source.decode.format->name, fmt::join(inputs, ", "));
}

std::string describe_database(const PgDatabase& database) {
  std::vector<std::string> tables;
  tables.reserve(database.tables.size());
  for (const PgTable& table : database.tables) tables.push_back(table.relation.sql_name);
  return fmt::format("source {}: postgres {} from {}, slot {}, publication {}\n", database.source_name,
                     fmt::join(tables, ", "), database.settings.address.shown, database.settings.slot,
                     database.settings.publication);
}

std::string describe_table(const InputPlan& inputs, const Plan& plan, std::uint32_t table) {
  const TableSpec& spec = inputs.tables[table];
  std::vector<std::string> sources;
  bool uses_primary_key = false;
  for (const std::uint32_t source : plan.tables[table].sources) {
    sources.push_back(plan.source_names[source]);
    uses_primary_key = uses_primary_key || (spec.has_default_key() && !inputs.sources[source].sql.empty());
  }
  if (sources.empty()) log(LogLevel::kWarning, fmt::format("no source feeds table '{}'", spec.name));
  if (plan.uses_of({true, table}).empty()) log(LogLevel::kWarning, fmt::format("no view uses table '{}'", spec.name));
  const TableShare& share = spec.share;
  const std::string division =
      share.slice.is_whole()
          ? ""
          : fmt::format("  {} {}\n", share.is_divided ? "divided by" : "kept whole, because", share.description);
  return fmt::format("table {} <- {}: key {} as {}, stores {}\n{}", spec.name, fmt::join(sources, ", "),
                     uses_primary_key ? "(primary)" : list_paths(spec.key.fields),
                     spec.key.format == KeyFormat::kText ? "text" : "json",
                     plan.is_plain_feed(table) && !plan.keeps_feed_rows ? "hashes" : "rows", division);
}

std::string describe_joins(const Pipeline& pipeline, const std::vector<JoinConfig>& joins, std::uint32_t parent,
                           std::size_t depth) {
  std::string text;
  for (const JoinConfig& join : joins) {
    const std::string& table = pipeline.tables[join.table].name;
    text += fmt::format("{:{}}join {} <- {}: {}, {}, on {}.{} = {}.{}{}\n", "", 2 * depth, join.name, table,
                        join.many ? "many" : "one", join.required ? "required" : "optional", table,
                        list_paths(join.field), pipeline.tables[parent].name, list_paths(join.parent_field),
                        join.order_by.empty() ? "" : ", ordered by " + list_paths(join.order_by));
    text += describe_joins(pipeline, join.joins, join.table, depth + 1);
  }
  return text;
}

std::string describe_inputs(const InputPlan& inputs, const ViewQuery& planned, const OperatorPlan& consumer,
                            std::size_t depth) {
  std::string text;
  for (const Edge& edge : consumer.inputs) {
    if (edge.role == Edge::Role::kParents || edge.role == Edge::Role::kCommands) continue;
    if (edge.from.is_table) {
      const std::string title = edge.title.empty() ? "scan " + inputs.tables[edge.from.index].name : edge.title;
      text += fmt::format("{:{}}{}\n", "", 2 * depth, title);
    } else {
      const OperatorPlan& producer = planned.operators[edge.from.index];
      text += fmt::format("{:{}}{}\n", "", 2 * depth, producer.title);
      text += describe_inputs(inputs, planned, producer, depth + 1);
    }
  }
  return text;
}

std::string describe_view_key(const ViewQuery& planned) {
  const std::string_view format = planned.key_format == KeyFormat::kText ? "text" : "json";
  if (planned.key.empty()) return planned.has_table_key ? "that of its first table" : "{}";
  if (planned.key.size() == 1) return fmt::format("{} as {}", planned.key.front(), format);
  return fmt::format("({}) as {}", fmt::join(planned.key, ", "), format);
}

std::string describe_query_plan(const InputPlan& inputs, const ViewQuery& planned) {
  std::string text = fmt::format("  key {}\n", describe_view_key(planned));
  for (const query::Field& column : planned.columns) {
    text += column.is_spread ? "  columns *: whatever fields the rows have\n"
                             : fmt::format("  column {}: {}\n", column.name, query::describe(column.type));
  }
  const OperatorPlan& root = planned.operators.front();
  return text + fmt::format("  {}\n", root.title) + describe_inputs(inputs, planned, root, 2);
}

}  // namespace

Inspection check_pipeline(const Pipeline& pipeline, const RunOptions& options) {
  if (!options.state_folder.empty() && !options.slice.is_whole())
    throw UsageError("check --state-dir does not work with several slices");
  Planning planning{.is_check = true, .registry_wait = {.patience = kConnectPatience}};
  if (!options.state_folder.empty())
    planning.saved_record_types = [&] { return saved_record_types(*look_at_state_folder(options.state_folder)); };
  const InputPlan inputs = plan_inputs(pipeline, options, planning);
  if (!inputs.unknown_fields.empty()) throw UsageError(fmt::format("{}", fmt::join(inputs.unknown_fields, "\n")));
  const Plan plan = plan_stages(pipeline, options, inputs, requested_topics(pipeline, options));
  std::string graph;
  for (const SourcePlan& source : inputs.sources)
    graph += source.database ? describe_database(*source.database) : describe_source(source);
  for (std::uint32_t table = 0; table < plan.tables.size(); ++table) graph += describe_table(inputs, plan, table);
  for (std::size_t index = 0; index < pipeline.views.size(); ++index) {
    const ViewConfig& view = pipeline.views[index];
    const std::optional<ViewQuery>& planned = inputs.queries[index];
    graph +=
        fmt::format("view {} <- {}: {} envelope\n", view.topic, planned ? "query" : pipeline.tables[view.table].name,
                    view.envelope == Envelope::kDiff ? "diff" : "upsert");
    graph += planned ? describe_query_plan(inputs, *planned) : describe_joins(pipeline, view.joins, view.table, 1);
    if (const query::ViewEncoding& encoding = inputs.encodings[index]; view.encoding != RecordEncoding::kJson) {
      ByteBuffer value_schema;
      append_without_whitespace(value_schema, encoding.value_schema);
      graph += fmt::format("  key schema {}\n  value schema {}\n", encoding.key_schema, value_schema.view());
    }
  }
  Inspection report = options.state_folder.empty() ? Inspection() : describe_migration(pipeline, options, inputs);
  report.text.insert(0, graph);
  return report;
}

}  // namespace keyfold
