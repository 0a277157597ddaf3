#include "pipeline/definition.h"

#include <algorithm>

#include "pipeline/pipeline_settings.h"

namespace keyfold {
namespace {

template <class Target>
void put_declared(ByteBuffer& out, const SettingGroup<Target>& group, const Target& target) {
  put_setting(out, declared_values(group, target));
}

void put_declared_joins(ByteBuffer& out, const std::vector<JoinConfig>& joins) {
  put_number(out, joins.size());
  for (const JoinConfig& join : joins) {
    put_declared(out, join_settings(), join);
    put_declared_joins(out, join.joins);
  }
}

void put_type(ByteBuffer& out, const query::Type& type) {
  put_bytes(out, query::describe(type));
  put_setting(out, type.labels);
  put_number(out, type.fields.size());
  for (const query::Field& field : type.fields) {
    put_bytes(out, field.name);
    put_type(out, field.type);
  }
}

// Saved rows hold parts that were computed for this very plan, which the tables' types and unique indexes have shaped.
void put_query(ByteBuffer& out, const QueryConfig& config, const ViewQuery& planned) {
  put_bytes(out, query::normal_form(config.text));
  put_setting(out, planned.key);
  put_setting(out, planned.key_format);
  put_bytes(out, config.key_separator);
  put_number(out, planned.uses.size());
  for (const query::TableUse& use : planned.uses) {
    put_number(out, use.table);
    put_flag(out, use.reads_all_columns);
    put_type(out, {.kind = query::TypeKind::kRecord, .fields = use.columns});
  }
  put_number(out, planned.operators.size());
  for (const OperatorPlan& each : planned.operators) {
    put_setting(out, each.kind);
    put_number(out, each.inputs.size());
    for (const Edge& edge : each.inputs) {
      put_flag(out, edge.from.is_table);
      put_setting(out, std::vector<std::uint32_t>{edge.from.index, edge.body, edge.match, edge.sort});
    }
  }
}

}  // namespace

// It decides how the source's position is encoded.
std::string_view kind_of(const SourceConfig& source) {
  if (source.make_custom) return "custom";
  if (source.postgres) return "postgres";
  if (!source.sql.empty()) return "sql";
  if (!source.topics.empty()) return "topics";
  if (!source.url) return "files";
  return source.files.empty() ? "url" : "files and url";
}

// Such a source finds the key only as it reads, so the resolved one does not show it.
bool takes_key_from_source(const Pipeline& pipeline, std::uint32_t table) {
  return pipeline.tables[table].has_default_key() &&
         std::ranges::any_of(pipeline.sources, [table](const SourceConfig& source) {
           return source.may_feed(table) && (!source.topics.empty() || !source.sql.empty());
         });
}

Digest definition_of(const Pipeline& pipeline, const InputPlan& plan) {
  const std::vector<TableSpec>& tables = plan.tables;
  const ViewQueries& queries = plan.queries;
  ByteBuffer out;
  put_number(out, pipeline.sources.size());
  for (const SourceConfig& source : plan.sources) {
    put_bytes(out, kind_of(source));
    put_declared(out, input_settings(), source);
    put_declared(out, source_settings(), source);
    // For JSON, `decode = false` is what its absence means.
    if (const std::optional<bool> decodes = source.decode.decodes; decodes && (*decodes || source.decode.schemas))
      put_bytes(out, *decodes ? "decoded" : "encoded");
  }
  put_number(out, tables.size());
  for (std::uint32_t index = 0; index < tables.size(); ++index) {
    const TableSpec& table = tables[index];
    put_bytes(out, table.name);
    put_declared<TableSettings>(out, table_settings(), table);
    put_setting(out, table.key.fields);
    put_flag(out, takes_key_from_source(pipeline, index));
    put_flag(out, static_cast<bool>(table.transform));
  }
  for (const ViewConfig& view : pipeline.views) {
    put_declared(out, view_settings(), view);
    put_declared_joins(out, view.joins);
  }
  for (std::size_t view = 0; view < queries.size(); ++view) {
    const std::optional<QueryConfig>& config = pipeline.views[view].query;
    const std::optional<ViewQuery>& planned = queries[view];
    if (!config || !planned) continue;
    put_number(out, view);
    put_query(out, *config, *planned);
  }
  for (const TableSpec& table : tables) {
    if (!table.share.slice.is_whole()) put_bytes(out, table.share.recipe);
  }
  for (const SourcePlan& source : plan.sources) {
    if (source.decode.reads_own_partitions) put_bytes(out, source.name);
  }
  return digest_of(out.view());
}

}  // namespace keyfold
