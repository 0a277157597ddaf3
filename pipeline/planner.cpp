#include "pipeline/planner.h"

#include <fmt/core.h>

#include <algorithm>

#include "engine/core/assert.h"
#include "io/errors.h"
#include "io/json/json_text.h"
#include "io/kafka/producer_properties.h"
#include "io/registry/schema_cache.h"
#include "io/rows/stored_fields.h"
#include "pipeline/catalog_fields.h"
#include "pipeline/connect_tables.h"
#include "pipeline/databases.h"
#include "pipeline/definition.h"
#include "pipeline/division.h"
#include "pipeline/record_types.h"
#include "pipeline/table_schemas.h"
#include "pipeline/typed_cells.h"
#include "pipeline/view_encodings.h"
#include "pipeline/view_queries.h"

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

// Adds the documents of a table's rows with these joins, and then what feeds them. `above` is the join that they are
// for.
void add_documents(std::vector<OperatorPlan>& operators, const std::vector<TableSpec>& tables, std::uint32_t table,
                   const std::vector<JoinConfig>& joins, const JoinConfig* above) {
  using Role = Edge::Role;
  const auto next = [&operators] { return Producer{false, static_cast<std::uint32_t>(operators.size())}; };
  const std::size_t document = operators.size();
  const PartIndex body = joins.empty() ? kValuePart : index_of_part(tables[table], body_part(joins));
  operators.push_back({.title = "the document stage", .inputs = {{Role::kRows, {true, table}, body}}});
  if (above != nullptr) {
    operators.back().title += fmt::format(" of join '{}'", above->name);
    operators.back().passed_parts = {index_of_part(tables[table], match_part(*above)),
                                     index_of_part(tables[table], sort_part(*above))};
  }

  for (const JoinConfig& join : joins) {
    operators[document].inputs.push_back({Role::kFragments, next()});
    OperatorPlan& added = operators.emplace_back(OperatorPlan{
        .kind = OperatorPlan::Kind::kJoin,
        .title = fmt::format("join '{}'", join.name),
        .inputs = {{Role::kParents, {true, table}, body, index_of_part(tables[table], parent_match_part(join))}},
        .unmatched_advice = "check its field and parent_field",
        .fold = join.many ? OperatorPlan::Fold::kArray : OperatorPlan::Fold::kLast,
        .nesting = {json_quoted(join.name), join.required}});
    if (join.joins.empty()) {
      added.inputs.push_back({Role::kChildren,
                              {true, join.table},
                              kValuePart,
                              index_of_part(tables[join.table], match_part(join)),
                              index_of_part(tables[join.table], sort_part(join))});
    } else {
      added.inputs.push_back({Role::kChildren, next(), kValuePart, kFirstOperatorPart, kFirstOperatorPart + 1});
      add_documents(operators, tables, join.table, join.joins, &join);
    }
  }
}

// Whether a view needs the table's rows as they are, and not only what a query has computed of them.
bool reads_values_of(std::uint32_t table, const Pipeline& pipeline, const InputPlan& plan) {
  const auto reads = [table](const Edge& edge) {
    return edge.from == Producer{true, table} && edge.role != Edge::Role::kCommands &&
           (!edge.is_computed || edge.reads_value);
  };
  for (std::size_t view = 0; view < pipeline.views.size(); ++view) {
    const std::optional<ViewQuery>& query = plan.queries[view];
    const auto has_reader = [&](const OperatorPlan& each) { return std::ranges::any_of(each.inputs, reads); };
    if (query ? std::ranges::any_of(query->operators, has_reader) : pipeline.views[view].table == table) return true;
  }
  return !plan.tables[table].parts.empty();
}

TablePlan plan_table(const Pipeline& pipeline, std::uint32_t table) {
  TablePlan plan{pipeline.tables[table].name};
  plan.has_versions = pipeline.tables[table].newest_by.has_value();
  plan.lifetime = pipeline.tables[table].expire_after;
  for (std::uint32_t source = 0; source < pipeline.sources.size(); ++source) {
    if (!pipeline.sources[source].may_feed(table)) continue;
    plan.sources.push_back(source);
    plan.takes_partial_rows = plan.takes_partial_rows || pipeline.sources[source].has_partial_rows();
  }
  return plan;
}

void plan_storing(InputPlan& plan, std::uint32_t table, const RunOptions& options) {
  TableSpec& spec = plan.tables[table];
  spec.needed_fields = find_needed_fields(spec, true);
  spec.keeps_needed = !spec.keeps_original && !spec.needed_fields.empty() && !options.state_folder.empty();
  const auto may_name_by_any = [&](const SourcePlan& source) {
    return source.may_feed(table) && source.has_partial_rows() && !source.database && !source.brings_keys(spec);
  };
  spec.masks_hidden =
      (spec.keep || !spec.drop.empty()) && spec.identity.empty() && std::ranges::any_of(plan.sources, may_name_by_any);
  spec.has_several_sources =
      std::ranges::count_if(plan.sources, [table](const SourcePlan& source) {
        return source.database ? source.database->find_table(table) != nullptr : source.may_feed(table);
      }) > 1;
}

// Another cluster must not be sent the credentials of the pipeline's.
void settle_cluster(SourcePlan& source, const Pipeline& pipeline, const RunOptions& options) {
  for (const char* name : {"metadata.broker.list", "bootstrap.servers"}) {
    if (const auto property = source.kafka.properties.extract(name)) source.kafka.brokers = property.mapped();
  }
  if (source.kafka.brokers.empty()) {
    source.kafka.brokers = options.source_kafka.brokers;
    source.kafka.properties.insert(options.source_kafka.properties.begin(), options.source_kafka.properties.end());
  }
  source.kafka.read_ahead_bytes = options.memory.read_ahead_bytes;
  if (!source.decode.transaction_topic.empty()) source.excluded_topics.push_back(source.decode.transaction_topic);
  if (source.kafka.brokers != options.kafka.brokers && source.kafka.brokers != options.source_kafka.brokers) return;
  for (const ViewConfig& view : pipeline.views) {
    if (std::ranges::count(source.topics, view.topic) > 0)
      throw UsageError(
          fmt::format("the topic '{}' is also a source, so the pipeline would read its own output", view.topic));
    source.excluded_topics.push_back(view.topic);
  }
}

}  // namespace

InputPlan plan_inputs(const Pipeline& pipeline, const RunOptions& options, const Planning& planning) {
  InputPlan plan;
  for (std::uint32_t table = 0; table < pipeline.tables.size(); ++table) {
    const TablePlan uses = plan_table(pipeline, table);
    TableSpec& spec = plan.tables.emplace_back(pipeline.tables[table]);
    spec.keeps_original = uses.takes_partial_rows;
    spec.keeps_hidden_rows = uses.takes_partial_rows || uses.sources.size() > 1;
  }
  for (const ViewConfig& view : pipeline.views) add_parts(plan.tables, view.table, view.joins);

  for (TableSpec& spec : plan.tables) spec.needed_fields = find_needed_fields(spec, false);
  std::vector<std::optional<PgDatabase>> databases = inspect_databases(pipeline, options.name, plan.tables);
  if (!options.registry.url.empty()) plan.schemas = std::make_shared<SchemaCache>(options.registry);
  for (std::size_t index = 0; index < pipeline.sources.size(); ++index) {
    SourcePlan& source = plan.sources.emplace_back(SourcePlan{pipeline.sources[index], std::move(databases[index])});
    source.decode.schemas = plan.schemas;
    source.decode.make_cell_reader = make_typed_cell_reader;
    source.decode.max_record_bytes = options.max_record_bytes;
    source.decode.has_dead_letter_file = !options.dead_letter_path.empty();
    source.decode.routing.merges_topics =
        source.decode.routing.table && (source.topics.size() > 1 || source.selection().has_patterns());
    if (!source.topics.empty()) settle_cluster(source, pipeline, options);
  }
  for (std::uint32_t table = 0; table < plan.tables.size(); ++table) plan_storing(plan, table, options);
  const std::vector<bool> is_typed = tables_with_typed_use(pipeline);
  const auto is_encoded = [](const ViewConfig& view) { return view.encoding != RecordEncoding::kJson; };
  sample_records(is_typed, std::ranges::any_of(pipeline.views, is_encoded), planning, plan);
  plan.record_types = encode_record_types(plan);
  const std::vector<query::TableSchema> schemas = read_table_schemas(pipeline, is_typed, plan);
  plan_view_queries(pipeline, schemas, plan);
  // Saved rows stay whole.
  for (std::uint32_t table = 0; table < plan.tables.size() && options.state_folder.empty(); ++table)
    plan.tables[table].keeps_value = plan.tables[table].keeps_original || reads_values_of(table, pipeline, plan);
  plan_connect_tables(plan);
  plan_view_encodings(pipeline, schemas, plan);
  resolve_fields(pipeline, plan);
  if (!options.slice.is_whole()) {
    divide_tables(pipeline, options.slice,
                  plan_stages(pipeline, options, plan,
                              planning.topics.empty() ? requested_topics(pipeline, options) : planning.topics),
                  planning.facts ? *planning.facts : DivisionFacts{find_whole_row_tables(plan)}, plan);
  }
  plan.definition = definition_of(pipeline, plan);
  plan.format_1_definition = format_1_definition_of(pipeline, plan.tables);
  return plan;
}

std::vector<TopicLimits> requested_topics(const Pipeline& pipeline, const RunOptions& options) {
  std::vector<TopicLimits> topics;
  topics.reserve(pipeline.views.size());
  for (const ViewConfig& view : pipeline.views)
    topics.push_back({view.partitions.value_or(options.partitions.value_or(options.slice.count))});
  return topics;
}

Plan plan_stages(const Pipeline& pipeline, const RunOptions& options, const InputPlan& inputs,
                 const std::vector<TopicLimits>& topics) {
  Plan plan{.shard_count = options.workers,
            .coalescing = options.coalescing,
            .skips_bad_input = options.skips_bad_input,
            .prunes_regardless = options.verifies && !options.prunes,
            .commit_interval = options.commit_interval,
            .state_bytes = options.memory.state_bytes,
            .keeps_feed_rows = !options.state_folder.empty(),
            .slice = options.slice};
  if (!options.kafka.brokers.empty())
    plan.max_commit_interval = std::chrono::milliseconds(transaction_timeout_ms(options.kafka) / 4);
  for (const SourceConfig& source : pipeline.sources) plan.source_names.push_back(source.name);
  for (std::uint32_t table = 0; table < pipeline.tables.size(); ++table) {
    TablePlan& added = plan.tables.emplace_back(plan_table(pipeline, table));
    if (!inputs.tables[table].share.is_by_key) continue;
    for (const RowPlacement& placement : inputs.tables[table].share.placements)
      added.dividing_counts.push_back(placement.partition_count);
  }
  for (std::uint32_t index = 0; index < pipeline.views.size(); ++index) {
    const ViewConfig& view = pipeline.views[index];
    std::vector<OperatorPlan> operators;
    if (const std::optional<ViewQuery>& planned = inputs.queries[index]) {
      operators = planned->operators;
    } else {
      add_documents(operators, inputs.tables, view.table, view.joins, nullptr);
    }
    plan.add_operators(index, operators);
    ViewPlan& added =
        plan.views.emplace_back(ViewPlan{view.topic,
                                         view.envelope,
                                         topics[index].partition_count,
                                         topics[index].max_record_bytes,
                                         query::encoder_maker(inputs.encodings[index], topics[index].target),
                                         view.encoding != RecordEncoding::kJson,
                                         {view.headers.begin(), view.headers.end()}});
    constexpr std::size_t kHeaderFramingBytes = 10;
    for (const auto& [name, value] : view.headers)
      added.max_record_bytes -= std::min(added.max_record_bytes, name.size() + value.size() + kHeaderFramingBytes);
  }
  return plan;
}

}  // namespace keyfold
