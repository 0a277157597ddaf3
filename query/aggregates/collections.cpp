#include "query/aggregates/collections.h"

#include <algorithm>

#include "query/values/containers.h"
#include "query/values/json_values.h"
#include "query/values/value_error.h"

namespace keyfold::query {
namespace {

// `visit` gets each row's arguments, for take_value().
template <class Visit>
void for_each_listed(const AggregateFunction& function, const ValueBag& rows, Visit visit) {
  std::string last_rank;
  rows.for_each_from({}, [&](const ValueBag::Entry& entry) {
    if (!function.is_distinct) {
      for (std::uint32_t left = entry.count; left > 0; --left) visit(entry.rest);
    } else if (last_rank != entry.rank) {
      last_rank = entry.rank;
      visit(entry.rest);
    }
    return true;
  });
}

// Of two fields with one name, jsonb keeps the last.
Value kept_json(const AggregateFunction& function, Draft& json, bool may_repeat_names, Scratch& scratch) {
  const Value value = kept_value(function.type.kind, json);
  if (function.type.kind == TypeKind::kJson || !may_repeat_names) return value;
  return normalized_jsonb(parse_json(value, scratch), scratch);
}

void check_field_name(const Value& name) {
  const TypeKind kind = name.kind();
  if (name.is_null()) throw ValueError("field name must not be null");
  if (kind == TypeKind::kArray || kind == TypeKind::kRecord || is_json(kind))
    throw ValueError("key value must be scalar, not array, composite, or json");
}

void check_inner_array(const Value& array) {
  if (array.is_null()) throw ValueError("cannot accumulate null arrays");
  if (array.bytes().empty()) throw ValueError("cannot accumulate empty arrays");
}

void append_field_name(ByteBuffer& out, const Value& name) {
  const std::size_t start = out.size();
  append_json(out, name);
  if (out.view(start).starts_with('"')) return;
  out.append("\"\"");
  std::rotate(out.data() + start, out.data() + out.size() - 1, out.data() + out.size());
}

}  // namespace

Value collect_string(const AggregateFunction& function, const ValueBag& rows, Scratch& scratch) {
  Draft text(scratch);
  bool is_first = true;
  for_each_listed(function, rows, [&](std::string_view args) {
    const Value value = take_value(args);
    const Value separator = take_value(args);
    if (!std::exchange(is_first, false) && !separator.is_null()) text.out().append(separator.bytes());
    text.out().append(value.bytes());
  });
  return kept_value(function.type.kind, text);
}

Value collect_array(const AggregateFunction& function, const ValueBag& rows, Scratch& scratch) {
  Draft elements(scratch);
  const bool adds_dimension = function.args[0]->type.kind == TypeKind::kArray;
  for_each_listed(function, rows, [&](std::string_view args) {
    elements.out().append(args);
    if (adds_dimension) check_inner_array(take_value(args));
  });
  return kept_array(elements);
}

Value collect_json_array(const AggregateFunction& function, const ValueBag& rows, Scratch& scratch) {
  Draft json(scratch);
  for_each_listed(function, rows, [&](std::string_view args) {
    json.out().append(json.view().empty() ? '[' : ',');
    append_json(json.out(), take_value(args));
  });
  json.out().append(']');
  const TypeKind element = function.args[0]->type.kind;
  return kept_json(function, json,
                   element == TypeKind::kJson || element == TypeKind::kRecord || element == TypeKind::kArray, scratch);
}

Value collect_json_object(const AggregateFunction& function, const ValueBag& rows, Scratch& scratch) {
  Draft json(scratch);
  for_each_listed(function, rows, [&](std::string_view args) {
    const Value name = take_value(args);
    check_field_name(name);
    json.out().append(json.view().empty() ? '{' : ',');
    append_field_name(json.out(), name);
    json.out().append(':');
    append_json(json.out(), take_value(args));
  });
  json.out().append('}');
  return kept_json(function, json, true, scratch);
}

}  // namespace keyfold::query
