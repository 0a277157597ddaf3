#include "pipeline/planner.h"

#include <algorithm>

#include "engine/core/assert.h"
#include "io/json/json_text.h"
#include "pipeline/catalog_fields.h"
#include "pipeline/databases.h"
#include "pipeline/definition.h"

namespace keyfold {
namespace {

// The parts that joins need of their tables' rows.
PartSpec body_part(const std::vector<JoinConfig>& joins) {
  PartSpec body{PartSpec::Kind::kBody};
  for (const JoinConfig& join : joins) {
    body.names.push_back(join.name);
    body.paths.push_back(FieldPath::of_name(join.name));
  }
  return body;
}
PartSpec match_part(const JoinConfig& join) { return {PartSpec::Kind::kMatch, join.field}; }
PartSpec sort_part(const JoinConfig& join) { return {PartSpec::Kind::kSort, join.order_by}; }
PartSpec parent_match_part(const JoinConfig& join) { return {PartSpec::Kind::kMatch, join.parent_field}; }

// Uses that need the same part share it. Rows are saved with their parts, so this order is part of the state format.
void add_parts(std::vector<TableSpec>& tables, std::uint32_t parent, const std::vector<JoinConfig>& joins) {
  const auto add = [&tables](std::uint32_t table, const PartSpec& part) {
    if (std::ranges::count(tables[table].parts, part) == 0) tables[table].parts.push_back(part);
  };
  if (!joins.empty()) add(parent, body_part(joins));
  for (const JoinConfig& join : joins) {
    add(join.table, match_part(join));
    add(join.table, sort_part(join));
    add(parent, parent_match_part(join));
    add_parts(tables, join.table, join.joins);
  }
}

PartIndex index_of_part(const TableSpec& table, const PartSpec& part) {
  const auto found = std::ranges::find(table.parts, part);
  KEYFOLD_ASSERT(found != table.parts.end(), "rows have every part that a stage reads");
  return static_cast<PartIndex>(kFirstJoinPart + (found - table.parts.begin()));
}

void add_node(Plan& plan, const std::vector<TableSpec>& tables, NodePlan node, const std::vector<JoinConfig>& joins) {
  const auto index = static_cast<std::uint32_t>(plan.nodes.size());
  const TableSpec& table = tables[node.table];
  if (!joins.empty()) node.body_part = index_of_part(table, body_part(joins));
  if (!node.is_root()) plan.nodes[node.parent].children.push_back(index);
  plan.nodes.push_back(std::move(node));

  for (const JoinConfig& join : joins) {
    add_node(plan, tables,
             {.table = join.table,
              .view = plan.nodes[index].view,
              .parent = index,
              .name = join.name,
              .quoted_name = json_quoted(join.name),
              .many = join.many,
              .required = join.required,
              .match_part = index_of_part(tables[join.table], match_part(join)),
              .sort_part = index_of_part(tables[join.table], sort_part(join)),
              .parent_match_part = index_of_part(table, parent_match_part(join))},
             join.joins);
  }
}

TablePlan plan_table(const Pipeline& pipeline, std::uint32_t table) {
  TablePlan plan{pipeline.tables[table].name};
  for (std::uint32_t source = 0; source < pipeline.sources.size(); ++source) {
    if (!pipeline.sources[source].may_feed(table)) continue;
    plan.sources.push_back(source);
    plan.takes_partial_rows = plan.takes_partial_rows || pipeline.sources[source].has_partial_rows();
  }
  return plan;
}

}  // namespace

InputPlan plan_inputs(const Pipeline& pipeline, const RunOptions& options) {
  InputPlan plan;
  for (std::uint32_t table = 0; table < pipeline.tables.size(); ++table) {
    const TablePlan uses = plan_table(pipeline, table);
    TableSpec& spec = plan.tables.emplace_back(pipeline.tables[table]);
    spec.keeps_original = uses.takes_partial_rows;
    spec.keeps_hidden_rows = uses.takes_partial_rows || uses.sources.size() > 1;
  }
  for (const ViewConfig& view : pipeline.views) add_parts(plan.tables, view.table, view.joins);

  std::vector<std::optional<PgDatabase>> databases = inspect_databases(pipeline, options.name, plan.tables);
  for (std::size_t index = 0; index < pipeline.sources.size(); ++index) {
    SourcePlan& source = plan.sources.emplace_back(SourcePlan{pipeline.sources[index], std::move(databases[index])});
    source.decode.max_record_bytes = options.max_record_bytes;
    source.decode.has_dead_letter_file = !options.dead_letter_path.empty();
  }
  resolve_fields(pipeline, plan);
  plan.definition = definition_of(pipeline, plan.tables);
  plan.format_1_definition = format_1_definition_of(pipeline, plan.tables);
  return plan;
}

std::vector<TopicLimits> requested_topics(const Pipeline& pipeline, const RunOptions& options) {
  std::vector<TopicLimits> topics;
  topics.reserve(pipeline.views.size());
  for (const ViewConfig& view : pipeline.views)
    topics.push_back({view.partitions.value_or(options.partitions.value_or(1))});
  return topics;
}

Plan plan_stages(const Pipeline& pipeline, const RunOptions& options, const InputPlan& inputs,
                 const std::vector<TopicLimits>& topics) {
  Plan plan{.shard_count = options.workers,
            .coalescing = options.coalescing,
            .skips_bad_input = options.skips_bad_input,
            .prunes_regardless = options.verifies && !options.prunes,
            .commit_interval = options.commit_interval};
  for (const SourceConfig& source : pipeline.sources) plan.source_names.push_back(source.name);
  for (std::uint32_t table = 0; table < pipeline.tables.size(); ++table)
    plan.tables.push_back(plan_table(pipeline, table));
  for (std::uint32_t index = 0; index < pipeline.views.size(); ++index) {
    const ViewConfig& view = pipeline.views[index];
    add_node(plan, inputs.tables, {.table = view.table, .view = index}, view.joins);
    plan.views.push_back({view.topic, view.envelope, topics[index].partition_count, topics[index].max_record_bytes});
  }
  return plan;
}

}  // namespace keyfold
