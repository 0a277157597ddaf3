#include "pipeline/record_types.h"

#include <fmt/core.h>

#include "engine/core/wire.h"
#include "io/errors.h"
#include "io/kafka/topic_sample.h"
#include "io/log.h"

namespace keyfold {
namespace {

query::Type type_of_column(const ConnectSchema& column) {
  using query::TypeKind;
  if (column.sql_type.empty()) return {};
  query::Type exact = query::parse_type(column.sql_type);
  query::Type type = query::without_modifiers(exact);
  if (column.logical.kind == LogicalType::Kind::kNone && exact.kind == TypeKind::kJsonb && !column.fields.empty()) {
    if (column.kind == ConnectSchema::Kind::kArray) exact = query::array_shape(type_of_column(column.fields.front()));
    if (column.kind == ConnectSchema::Kind::kStruct) {
      exact = {TypeKind::kRecord};
      for (const ConnectSchema& field : column.fields) exact.fields.push_back({field.name, type_of_column(field)});
    }
  }
  if (column.logical.is_integer() && column.logical.scale == 3) exact.precision = 3;
  type.shape = std::make_shared<const query::Type>(std::move(exact));
  return type;
}

std::vector<TableSample> sample_source(const SourcePlan& source, const std::vector<TableSpec>& tables,
                                       const Planning& planning, bool is_for_output) {
  RecordSampler sampler(source.decode, tables);
  if (source.topics.empty()) {
    sampler.add_files(source.files);
  } else if (source.decode.is_from_connect() || source.decode.schemas || is_for_output) {
    try {
      if (source.kafka.brokers.empty()) throw std::runtime_error("it has no brokers");
      sample_source_topics(source.kafka, source.selection(), source.decode, planning.registry_wait, sampler);
    } catch (const std::runtime_error& error) {
      if (!planning.is_check && !source.kafka.brokers.empty()) throw;
      log(LogLevel::kWarning, fmt::format("the schemas of source {} are not known: {}", source.name, error.what()));
    }
  }
  return sampler.samples();
}

// The present schema stays only where it agrees, since it knows more than a type's name.
void restore_sample(WireReader in, TableSample& sample) {
  ConnectSchema row{.kind = ConnectSchema::Kind::kStruct};
  while (!in.empty()) {
    const ConnectSchema saved{.name = std::string(in.bytes())};
    const std::string_view type = in.bytes();
    const ConnectSchema* present = sample.row ? sample.row->field(saved.name) : nullptr;
    row.fields.push_back(present != nullptr && present->sql_type == type ? *present : saved);
    row.fields.back().sql_type = type;
  }
  sample.row = row.fields.empty() ? std::nullopt : std::optional(std::move(row));
  sample.is_decoded = true;
  sample.time_ms = 0;
}

}  // namespace

void sample_records(const std::vector<bool>& is_wanted, bool is_for_output, const Planning& planning, InputPlan& plan) {
  const bool may_be_saved = planning.saved_record_types && std::ranges::any_of(plan.tables, &TableSpec::is_queried);
  const std::string bytes = may_be_saved ? planning.saved_record_types().value_or("") : "";
  std::map<std::pair<std::string_view, std::string_view>, std::string_view> saved;  // By source and table.
  for (WireReader in(bytes); !in.empty();) {
    const std::pair<std::string_view, std::string_view> names{in.bytes(), in.bytes()};
    saved[names] = in.bytes();
  }
  for (SourcePlan& source : plan.sources) {
    source.samples.resize(plan.tables.size());
    if (source.topics.empty() && source.files.empty()) continue;
    for (std::uint32_t table = 0; table < plan.tables.size(); ++table) {
      const bool is_saved = saved.contains({source.name, plan.tables[table].name});
      if (!is_wanted[table] || !source.may_feed(table) || (is_saved && !is_for_output)) continue;
      source.samples = sample_source(source, plan.tables, planning, is_for_output);
      break;
    }
    for (std::uint32_t table = 0; table < plan.tables.size(); ++table) {
      if (const auto found = saved.find({source.name, plan.tables[table].name}); found != saved.end())
        restore_sample(WireReader(found->second), source.samples[table]);
    }
  }
}

std::vector<query::Field> columns_of_sample(const TableSample& sample) {
  std::vector<query::Field> columns;
  if (!sample.row) return columns;
  for (const ConnectSchema& column : sample.row->fields)
    columns.push_back(
        {column.name, sample.is_decoded || !column.is_encoded() ? type_of_column(column) : query::Type()});
  return columns;
}

std::string encode_record_types(const InputPlan& plan) {
  ByteBuffer out;
  for (std::size_t source = 0; source < plan.sources.size(); ++source) {
    for (std::size_t table = 0; table < plan.tables.size(); ++table) {
      if (!plan.tables[table].is_queried()) continue;
      const TableSample& sample = plan.sources[source].samples[table];
      ByteBuffer columns;
      for (const ConnectSchema& column :
           sample.row ? std::span(sample.row->fields) : std::span<const ConnectSchema>()) {
        put_bytes(columns, column.name);
        put_bytes(columns, sample.is_decoded || !column.is_encoded() ? column.sql_type : "");
      }
      put_bytes(out, plan.sources[source].name);
      put_bytes(out, plan.tables[table].name);
      put_bytes(out, columns.view());
    }
  }
  return std::string(out.view());
}

}  // namespace keyfold
