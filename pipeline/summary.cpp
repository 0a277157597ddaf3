#include "pipeline/summary.h"

#include <algorithm>

#include "pipeline/pipeline_settings.h"

namespace keyfold {
namespace {

template <class... Values>
std::string bytes_of_settings(const Values&... values) {
  ByteBuffer out;
  (put_setting(out, values), ...);
  return std::string(out.view());
}

PipelineSummary::Source summarize_source(const SourcePlan& source, const InputPlan& inputs) {
  SettingValues settings = declared_values<SourceConfig>(input_settings(), source);
  settings.merge(declared_values<SourceConfig>(source_settings(), source));
  if (const std::optional<std::uint32_t> table = source.decode.routing.table)
    settings["table"] = inputs.tables[*table].name;
  if (const std::optional<bool> decodes = source.decode.decodes; decodes && (*decodes || source.decode.schemas))
    settings["decode"] = bytes_of_settings(*decodes);
  if (source.decode.reads_own_partitions) settings["the partitions that a slice reads"] = "";
  return {source.name, std::string(kind_of(source)), std::move(settings)};
}

bool holds_json(const PgType& type) {
  return type.kind == PgType::Kind::kJson || type.kind == PgType::Kind::kJsonb ||
         std::ranges::any_of(type.fields, holds_json, &PgColumn::type);
}

// A database's JSON is stored in another form if only queries read it.
bool keeps_json_as_written(const InputPlan& inputs, std::uint32_t number) {
  const auto has_json = [number](const SourcePlan& source) {
    const PgTable* table = source.database ? source.database->find_table(number) : nullptr;
    return table != nullptr && std::ranges::any_of(table->relation.columns, [](const PgColumn& column) {
             return column.is_read && holds_json(column.type);
           });
  };
  const TableSpec& spec = inputs.tables[number];
  return !spec.json_columns.empty() || (spec.has_only_queries && std::ranges::any_of(inputs.sources, has_json));
}

PipelineSummary::Table summarize_table(const Pipeline& pipeline, const InputPlan& inputs, const Plan& plan,
                                       std::uint32_t number) {
  const TableSpec& spec = inputs.tables[number];
  PipelineSummary::Table table{.name = spec.name,
                               .settings = declared_values<TableSettings>(table_settings(), spec),
                               .is_feed = plan.is_plain_feed(number),
                               .has_rows = !spec.transform || spec.keeps_original,
                               .keeps_original = spec.keeps_original,
                               .masks_hidden = spec.masks_hidden,
                               .has_keep = spec.keep.has_value(),
                               .listed = spec.keep.value_or(spec.drop),
                               .needed = spec.needed_fields,
                               .where = spec.where,
                               .where_not = spec.where_not};
  table.settings["key"] = bytes_of_settings(spec.key.fields, takes_key_from_source(pipeline, number));
  if (spec.transform) table.settings["transform"] = "";
  if (keeps_json_as_written(inputs, number)) table.settings["the form of its JSON columns"] = "";
  if (spec.share.is_divided) table.settings[kDivisionSetting] = spec.share.recipe;
  for (const FieldPath& path : spec.where_null) table.where_null.push_back({path, {}});
  for (const std::uint32_t source : plan.tables[number].sources) table.holders.push_back(plan.source_names[source]);
  for (std::uint32_t view = 0; view < plan.views.size(); ++view) {
    if (plan.reads(view, number)) table.topics.push_back(plan.views[view].topic);
  }
  return table;
}

std::string bytes_of_joins(const std::vector<JoinConfig>& joins, const InputPlan& inputs) {
  std::vector<SettingValues> all;
  for (const JoinConfig& join : joins) {
    SettingValues& settings = all.emplace_back(declared_values(join_settings(), join));
    settings["table"] = inputs.tables[join.table].name;
    settings["join"] = bytes_of_joins(join.joins, inputs);
  }
  return bytes_of_settings(all);
}

PipelineSummary::View summarize_view(const ViewConfig& view, const InputPlan& inputs, std::size_t number) {
  SettingValues settings = declared_values(view_settings(), view);
  settings.erase("from");
  if (const std::optional<ViewQuery>& planned = inputs.queries[number]; planned && view.query) {
    settings["query"] = query::normal_form(view.query->text);
    settings["key"] = bytes_of_settings(planned->key, planned->key_format, view.query->key_separator);
  } else {
    settings["from"] = inputs.tables[view.table].name;
    if (!view.joins.empty()) settings["joins"] = bytes_of_joins(view.joins, inputs);
  }
  if (view.encoding != RecordEncoding::kJson) settings["key schema"] = inputs.encodings[number].key_schema;
  return {view.topic, std::move(settings)};
}

// One list of fields serves both ways.
template <class Codec>
void transfer_summary(Codec& codec, auto& summary) {
  codec.each(summary.sources,
             [&](auto& source) { codec(source.name, source.kind, source.settings, source.owed_positions); });
  codec.each(summary.tables, [&](auto& table) {
    codec(table.name, table.settings, table.holders, table.topics, table.is_feed, table.has_rows, table.keeps_original,
          table.masks_hidden, table.has_keep, table.listed, table.needed, table.where, table.where_not,
          table.where_null);
  });
  codec.each(summary.views, [&](auto& view) { codec(view.name, view.settings); });
  codec(summary.former_topics);
}

struct SummaryWriter {
  void operator()(const auto&... fields) { (put_setting(out, fields), ...); }
  void each(const auto& items, auto transfer) {
    put_number(out, items.size());
    std::ranges::for_each(items, transfer);
  }

  ByteBuffer out;
};

struct SummaryReader {
  void operator()(auto&... fields) { (read(fields), ...); }
  void each(auto& items, auto transfer) {
    for (std::uint64_t left = in.number(); left > 0; --left) transfer(items.emplace_back());
  }

  void read(bool& flag) { flag = in.flag(); }
  void read(std::string& text) { text = in.bytes(); }
  void read(std::vector<std::string>& texts) {
    each(texts, [this](std::string& text) { read(text); });
  }
  void read(SettingValues& values) {
    for (std::uint64_t left = in.number(); left > 0; --left) read(values[std::string(in.bytes())]);
  }
  void read(std::vector<Filter>& filters) {
    for (std::uint64_t left = in.number(); left > 0; --left)
      read(filters.emplace_back(Filter{FieldPath(std::string(in.bytes())), {}}).values);
  }

  WireReader in;
};

}  // namespace

bool PipelineSummary::Table::stores(const std::string& field) const {
  return (std::ranges::count(listed, field) > 0) == has_keep || std::ranges::count(needed, field) > 0;
}

PipelineSummary summarize(const Pipeline& pipeline, const RunOptions& options, const InputPlan& inputs) {
  const Plan plan = plan_stages(pipeline, options, inputs, requested_topics(pipeline, options));
  PipelineSummary summary;
  for (const SourcePlan& source : inputs.sources) summary.sources.push_back(summarize_source(source, inputs));
  for (std::uint32_t table = 0; table < inputs.tables.size(); ++table)
    summary.tables.push_back(summarize_table(pipeline, inputs, plan, table));
  for (const ViewConfig& view : pipeline.views)
    summary.views.push_back(summarize_view(view, inputs, summary.views.size()));
  return summary;
}

void forget_owed_positions(PipelineSummary& summary) {
  for (PipelineSummary::Source& source : summary.sources) source.owed_positions.clear();
}

std::string encode_summary(const PipelineSummary& summary) {
  SummaryWriter writer;
  transfer_summary(writer, summary);
  return std::string(writer.out.view());
}

PipelineSummary decode_summary(std::string_view bytes) {
  SummaryReader reader{WireReader(bytes)};
  PipelineSummary summary;
  transfer_summary(reader, summary);
  return summary;
}

}  // namespace keyfold
