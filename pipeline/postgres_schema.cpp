#include "pipeline/postgres_schema.h"

#include <fmt/core.h>

#include <algorithm>
#include <map>

namespace keyfold {
namespace {

using query::Type;
using query::TypeKind;

// These numbers are the same on every server.
std::optional<TypeKind> kind_of_oid(std::uint32_t oid) {
  static const std::map<std::uint32_t, TypeKind> kinds{
      {16, TypeKind::kBoolean},       {17, TypeKind::kBytes},      {19, TypeKind::kText},
      {20, TypeKind::kBigint},        {21, TypeKind::kSmallint},   {23, TypeKind::kInteger},
      {25, TypeKind::kText},          {114, TypeKind::kJson},      {700, TypeKind::kReal},
      {701, TypeKind::kDouble},       {1042, TypeKind::kChar},     {1043, TypeKind::kText},
      {1082, TypeKind::kDate},        {1083, TypeKind::kTime},     {1114, TypeKind::kTimestamp},
      {1184, TypeKind::kTimestampTz}, {1186, TypeKind::kInterval}, {1700, TypeKind::kNumeric},
      {2950, TypeKind::kUuid},        {3802, TypeKind::kJsonb}};
  const auto found = kinds.find(oid);
  return found == kinds.end() ? std::nullopt : std::optional(found->second);
}

// See pg_attribute.atttypmod. An interval's is left out, since its values come rounded already.
Type with_modifier(TypeKind kind, int modifier) {
  constexpr int kHeaderBytes = 4;
  if (modifier < 0 || kind == TypeKind::kInterval) return {kind};
  if (kind == TypeKind::kText || kind == TypeKind::kChar) return {kind, modifier - kHeaderBytes};
  if (kind != TypeKind::kNumeric) return {kind, modifier};
  const int packed = modifier - kHeaderBytes;  // The scale is the low 11 bits, with a sign.
  return {kind, packed >> 16, ((packed & 0x7FF) ^ 0x400) - 0x400};
}

std::vector<query::Field> fields_of(const std::vector<PgColumn>& columns);

Type type_of(const PgType& type, int modifier) {
  if (modifier < 0) modifier = type.modifier;
  if (type.kind == PgType::Kind::kArray) return query::array_type(type_of(type.fields.front().type, modifier));
  if (type.kind == PgType::Kind::kComposite) return {.kind = TypeKind::kRecord, .fields = fields_of(type.fields)};
  if (const std::optional<TypeKind> kind = kind_of_oid(type.oid)) return with_modifier(*kind, modifier);
  return {.kind = type.labels.empty() ? TypeKind::kOpaque : TypeKind::kEnum, .name = type.name, .labels = type.labels};
}

std::vector<query::Field> fields_of(const std::vector<PgColumn>& columns) {
  std::vector<query::Field> fields;
  fields.reserve(columns.size());
  for (const PgColumn& column : columns) fields.push_back({column.name, type_of(column.type, column.modifier)});
  return fields;
}

// Empty if the column is as the query takes it.
std::string explain_column(const query::Field& used, const TableSettings& table, const PgRelation& planned,
                           const PgRelation& now) {
  const PgColumn* column = now.find_column(used.name);
  if (column == nullptr) return planned.find_column(used.name) == nullptr ? "" : "has been renamed or dropped";
  if (used.type.kind == TypeKind::kAny || table.types.contains(used.name)) return {};
  const Type type = type_of(column->type, column->modifier);
  if (type == used.type) return {};
  // Either may be the later, since a slot can hold changes from before the query was planned.
  const std::string taken = query::describe(used.type);
  const std::string given = query::describe(type);
  return taken == given ? fmt::format("has the type {}, whose labels or fields have changed", given)
                        : fmt::format("has changed its type: it comes as {}, and is read as {}", given, taken);
}

std::vector<std::string> shown_columns(const PgRelation& relation, const TableSettings& table) {
  std::vector<std::string> names;
  for (const PgColumn& column : relation.columns) {
    if (!table.hides(column.name)) names.push_back(column.name);
  }
  return names;
}

}  // namespace

query::TableSchema schema_of(const PgTable& table) {
  query::TableSchema schema{.columns = fields_of(table.relation.columns), .is_open = false, .ignores_case = false};
  for (const UniqueIndex& index : table.unique_indexes) schema.unique.push_back({index.columns, index.may_be_null});
  return schema;
}

std::string explain_conflict(const query::TableUse& use, const TableSettings& table, const PgRelation& planned,
                             const PgRelation& now) {
  for (const query::Field& used : use.columns) {
    if (const std::string change = explain_column(used, table, planned, now); !change.empty())
      return fmt::format("column '{}' of {}, which a query reads, {}", used.name, now.sql_name, change);
  }
  if (!use.reads_all_columns) return {};
  const std::vector<std::string> before = shown_columns(planned, table);
  const std::vector<std::string> after = shown_columns(now, table);
  const auto [old_column, new_column] = std::ranges::mismatch(before, after);
  if (old_column == before.end() && new_column == after.end()) return {};
  const bool is_added = old_column == before.end();
  return fmt::format("column '{}' of {} has been {}, and a query reads all of that table's columns",
                     is_added ? *new_column : *old_column, now.sql_name, is_added ? "added" : "renamed or dropped");
}

}  // namespace keyfold
