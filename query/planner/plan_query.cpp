// A query's way to operators: bind it, find and prove its key, decorrelate it, and cut it into segments.
#include <fmt/format.h>

#include <algorithm>

#include "io/json/json_text.h"
#include "query/planner/binding.h"
#include "query/planner/decorrelate.h"
#include "query/planner/operator_writer.h"
#include "query/planner/uniqueness.h"

namespace keyfold::query {
namespace {

DefaultKey chosen_key(Binding& binding, const Relation& rows, const std::vector<std::string>& names) {
  DefaultKey key;
  for (const std::string& name : names) {
    const bool is_selected = find_declared(rows.columns, name) != nullptr;
    const std::string lower = lowercase(name);
    const std::string& spelling = !is_selected && find_declared(rows.columns, lower) ? lower : name;
    const ExprPtr expr = find_column(rows.columns, spelling, binding.numbers);
    if (!expr) throw TypeError(fmt::format("the view's key names '{}', which the query does not select", name));
    if (std::ranges::count(key.columns, spelling, &NamedColumn::name) > 0)
      throw TypeError(fmt::format("the view's key names '{}' twice", name));
    key.columns.push_back({spelling, with_known_type(expr)});
  }
  return key;
}

// Under the names that its columns are selected as.
DefaultKey default_key(const Relation& rows) {
  if (!rows.key.exists)
    throw TypeError("this query has no key of its own; list the columns that tell its rows apart in the view's 'key'");
  DefaultKey key{.scan = rows.key.scan};
  NamedColumns unused = rows.columns;
  for (const NamedColumn& column : rows.key.columns) {
    const auto is_it = [&](const NamedColumn& each) { return !each.is_spread && is_same(*each.expr, *column.expr); };
    auto selected =
        std::ranges::find_if(unused, [&](const NamedColumn& each) { return each.name == column.name && is_it(each); });
    if (selected == unused.end()) selected = std::ranges::find_if(unused, is_it);
    if (selected != unused.end()) {
      key.columns.push_back({selected->name, column.expr});
      unused.erase(selected);
    } else if (std::ranges::none_of(key.columns, is_it)) {
      key.columns.push_back(column);
    }
  }
  for (const NamedColumn& column : key.columns) {
    if (std::ranges::count(key.columns, column.name, &NamedColumn::name) > 1)
      throw TypeError(fmt::format("two columns of the key are called '{}'; select them with AS", column.name));
  }
  return key;
}

void prove_unique(Binding& binding, const Relation& rows, const DefaultKey& key) {
  std::vector<Definition> definitions;
  std::vector<std::string> names;
  Premises premises{.trusts_id = true};
  for (const NamedColumn& column : key.columns) {
    definitions.push_back({binding.numbers.add(column.expr->type, column.name)->column, column.expr});
    premises.given.insert(definitions.back().column);
    names.push_back(column.name);
  }
  if (key.columns.empty() && key.scan) premises.given.insert(key.scan->key->column);
  const NodePtr node = compute_node(rows.node, std::move(definitions));
  const Determined proof = determined_by(*node, premises);
  if (proof.is_row) return;

  const Node& obstacle = *proof.obstacle;
  std::string cause = "it lacks a column of GROUP BY or DISTINCT; add that to the view's 'key'";
  if (obstacle.kind == Node::Kind::kJoin || obstacle.kind == Node::Kind::kExpand) {
    cause = fmt::format(
        "the join with {} can give several rows for it; aggregate those, pick one with DISTINCT ON, or add what tells "
        "them apart to the view's 'key'",
        obstacle.title);
  } else if (obstacle.kind == Node::Kind::kUnion) {
    cause = "UNION ALL can repeat it; select a different constant in each branch, and add it to the view's 'key'";
  } else if (obstacle.scan) {
    cause = fmt::format(
        "it holds neither the key of {} nor a unique index whose columns are NOT NULL; change the view's 'key', set "
        "the table's 'key', or group by it",
        obstacle.scan->title);
  }
  if (names.empty() && key.scan) names.push_back("that of " + key.scan->title);
  if (std::ranges::any_of(binding.scans, [](const auto& scan) { return scan->schema->brings_keys; }))
    cause += ". A table whose records bring their keys needs its 'key' set, unless that is id";
  binding.query.fail(obstacle.location,
                     fmt::format("the key ({}) may not be unique: {}", fmt::join(names, ", "), cause));
}

// Whether the key's bytes are always those of the table's own key, so that documents can stay on its shards.
bool is_key_of(const Scan& scan, const DefaultKey& key, KeyFormat format) {
  if (key.columns.empty()) return key.scan.get() == &scan;
  const auto is_as_written = [&scan](const NamedColumn& column, const FieldPath& field) {
    const Scan::Column* own = scan.find(field.text());
    const TypeKind kind = column.expr->type.kind;
    const bool has_one_spelling = kind == TypeKind::kSmallint || kind == TypeKind::kInteger ||
                                  kind == TypeKind::kBigint ||
                                  (kind == TypeKind::kText && !column.expr->type.precision);
    return own != nullptr && own->ref == column.expr && column.name == field.text() &&
           (kind == TypeKind::kAny ||
            (has_one_spelling && (!scan.schema->is_open || scan.schema->is_typed_by_records) &&
             scan.spec->types.empty()));
  };
  std::vector<FieldPath> fields;
  std::ranges::transform(scan.schema->key, std::back_inserter(fields), FieldPath::of_name);
  return !scan.schema->brings_keys && !scan.spec->transform && format == scan.spec->key.format &&
         std::ranges::equal(key.columns, fields, is_as_written);
}

KeyPart key_part(const DefaultKey& key, const ViewKey& settings) {
  if (key.columns.empty() && key.scan) return {.values = {key.scan->key}, .is_table_key = true};
  KeyPart part{.format = settings.format, .separator = settings.separator};
  for (const NamedColumn& column : key.columns) {
    part.names.push_back(column.name);
    part.values.push_back(column.expr);
  }
  return part;
}

QueryPlan plan_parsed(Binding& binding, const ViewKey& settings, std::vector<TableSpec>& tables) {
  const Relation rows = bind_select(binding, binding.query.select(), {}, true);
  const DefaultKey key = settings.columns.empty() ? default_key(rows) : chosen_key(binding, rows, settings.columns);
  prove_unique(binding, rows, key);
  const ExprPtr document = record_of_columns(rows.columns);

  const SegmentPtr segment = cut_into_segments(*decorrelate(rows.node, binding.numbers, binding.query));
  const Scan* scan = segment->key_scan();
  const bool keeps_table_key = scan != nullptr && is_key_of(*scan, key, settings.format);
  WrittenOperators written =
      write_operators(*segment, document, key_part(key, settings), keeps_table_key, binding.numbers.size(), tables);
  QueryPlan plan{std::move(written.operators),
                 document->type.fields,
                 {},
                 key.columns.empty() && key.scan != nullptr,
                 std::move(written.uses)};
  for (const NamedColumn& column : key.columns) {
    plan.key.push_back(column.name);
    plan.key_columns.push_back({column.name, column.expr->type});
  }
  return plan;
}

}  // namespace

QueryPlan plan_query(const QueryText& query, const ViewKey& key, std::span<const TableSchema> schemas,
                     std::vector<TableSpec>& tables) {
  const ParsedQuery parsed(query);
  ColumnNumbers numbers;
  Binding binding{parsed, schemas, tables, numbers};
  return parsed.at(0, [&] { return plan_parsed(binding, key, tables); });
}

}  // namespace keyfold::query
