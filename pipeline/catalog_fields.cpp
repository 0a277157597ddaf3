#include "pipeline/catalog_fields.h"

#include <fmt/core.h>

#include <algorithm>

#include "io/json/json_text.h"
#include "io/rows/named_fields.h"
#include "pipeline/settings/parsing.h"

namespace keyfold {
namespace {

// The PostgreSQL tables that all of a table's rows come from. None if some may come from elsewhere, or are transformed.
std::vector<const PgTable*> origins_of(const InputPlan& plan, std::uint32_t table) {
  std::vector<const PgTable*> origins;
  for (const SourcePlan& source : plan.sources) {
    if (!source.may_feed(table)) continue;
    if (!source.database || plan.tables[table].transform) return {};
    for (const PgTable& found : source.database->tables) {
      if (found.relation.table == table) origins.push_back(&found);
    }
  }
  return origins;
}

// Empty if the table's rows can have the field.
std::string explain_unknown(const NamedField& field, const PgTable& table) {
  using Kind = PgType::Kind;
  const std::string& name = field.path.first_name();
  const std::string start =
      fmt::format("{} names '{}', but {}", field.setting, field.path.text(), table.relation.sql_name);
  if (const PgColumn* column = table.find_column(name)) {
    const Kind kind = column->type.kind;
    const bool is_scalar =
        kind == Kind::kText || kind == Kind::kBoolean || kind == Kind::kNumber || kind == Kind::kTimestamp;
    return is_scalar && field.path.is_nested() ? fmt::format("{} has no fields inside its column '{}'", start, name)
                                               : "";
  }
  if (std::ranges::count(table.generated_columns, name) > 0)
    return field.setting == "drop" ? "" : start + " generates that column, so it is not replicated";
  if (const std::string lower = lowercase(name);
      field.setting == "order_by" && (lower.ends_with(" desc") || lower.ends_with(" asc"))) {
    return fmt::format("{} has no such column; did you mean '{}'? The order is always ascending", start,
                       name.substr(0, name.rfind(' ')));
  }
  std::vector<std::string> columns;
  std::ranges::transform(table.relation.columns, std::back_inserter(columns), &PgColumn::name);
  return fmt::format("{} has no such column{}", start, suggest(name, columns));
}

void add_equalities(const InputPlan& plan, std::uint32_t parent, const std::vector<JoinConfig>& joins,
                    std::vector<JoinEquality>& equalities) {
  const auto field_of = [&plan](std::uint32_t table, const FieldPath& path) {
    return JoinField{table, path, origins_of(plan, table).size() == 1};
  };
  for (const JoinConfig& join : joins) {
    for (std::size_t index = 0; index < join.field.size(); ++index)
      equalities.push_back({field_of(join.table, join.field[index]), field_of(parent, join.parent_field[index])});
    add_equalities(plan, join.table, join.joins, equalities);
  }
}

}  // namespace

void resolve_fields(const Pipeline& pipeline, InputPlan& plan) {
  for (std::uint32_t table = 0; table < plan.tables.size(); ++table) {
    TableSpec& spec = plan.tables[table];
    const std::vector<const PgTable*> origins = origins_of(plan, table);
    if (origins.empty()) {
      spec.sightings = std::make_shared<FieldSightings>(spec);
      continue;
    }
    for (const NamedField& field : named_fields(spec)) {
      const auto has_field = [&field](const PgTable* origin) { return explain_unknown(field, *origin).empty(); };
      if (std::ranges::none_of(origins, has_field))
        plan.unknown_fields.push_back(explain_unknown(field, *origins.front()));
    }
  }

  std::vector<JoinEquality> equalities;
  for (const ViewConfig& view : pipeline.views) add_equalities(plan, view.table, view.joins, equalities);
  for (SourcePlan& source : plan.sources) {
    if (source.database) resolve_joins(*source.database, equalities, plan.tables);
  }
}

}  // namespace keyfold
