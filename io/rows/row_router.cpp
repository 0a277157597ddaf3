#include "io/rows/row_router.h"

#include <fmt/core.h>

#include <algorithm>

#include "io/errors.h"
#include "io/json/json_text.h"
#include "io/rows/hints.h"

namespace keyfold {

RowRouter::RowRouter(const Routing& routing, const std::vector<TableSpec>& tables) : routing_(routing) {
  for (std::uint32_t table = 0; table < tables.size(); ++table) {
    shapers_.emplace_back(tables[table], table);
    if (!routing.table || table == *routing.table) fed_tables_.push_back(table);
  }
}

RowShaper* RowRouter::table_of(JsonValue row, ChunkBuilder& out) {
  if (!routing_.table_from) return &shapers_[fed_tables_.front()];
  require_object(row);
  const JsonValue value = routing_.table_from->find(row);
  if (!value.has_text()) {
    throw BadRecord(fmt::format("the field '{}', which names the table, is {}{}", routing_.table_from->text(),
                                value.kind_name(), hint_about(row)));
  }
  const std::string_view name = value.text(scratch_);
  RowShaper* shaper = find(name);
  if (shaper == nullptr) count_ignored(name, out);
  return shaper;
}

RowShaper* RowRouter::table_named(TableName name, ChunkBuilder& out) {
  if (routing_.table && !routing_.takes_one_origin) return &shapers_[*routing_.table];
  const auto known = std::ranges::find_if(origins_, [&](const Origin& each) {
    return each.name == name.name && each.schema == name.schema && each.database == name.database;
  });
  const Origin& origin = known != origins_.end() ? *known : resolve(name);
  if (origin.shaper == nullptr) {
    count_ignored(origin.schema_and_name, out);
  } else if (origin.is_unqualified) {
    out.note_origin(origin.shaper->table(), origin.full_name);
  }
  return origin.shaper;
}

const RowRouter::Origin& RowRouter::resolve(TableName name) {
  constexpr std::size_t kMaxOrigins = 32;
  if (origins_.size() == kMaxOrigins) origins_.pop_back();
  Origin& origin =
      origins_.emplace_back(Origin{std::string(name.database), std::string(name.schema), std::string(name.name)});
  origin.schema_and_name.assign(name.schema).append(name.schema.empty() ? "" : ".").append(name.name);
  origin.full_name.assign(name.database).append(name.database.empty() ? "" : ".").append(origin.schema_and_name);
  origin.shaper = routing_.table ? nullptr : find(origin.full_name);
  origin.is_unqualified = origin.shaper == nullptr;
  if (origin.is_unqualified) origin.shaper = routing_.table ? &shapers_[*routing_.table] : find(origin.schema_and_name);
  if (origin.shaper == nullptr) origin.shaper = find(name.name);
  return origin;
}

void RowRouter::set_default_key(JsonValue key) {
  message_key_ = key;
  for (const std::uint32_t table : fed_tables_) shapers_[table].set_default_key(key);
}

RowShaper* RowRouter::table_of_tombstone(JsonValue key, std::string_view schema, std::string_view name) {
  if (routing_.table) return &shapers_[*routing_.table];
  if (routing_.table_from) {
    const JsonValue value = routing_.table_from->find(key);
    return value.has_text() ? find(value.text(scratch_)) : nullptr;
  }
  RowShaper* qualified = find(scratch_.assign(schema).append(".").append(name));
  return qualified != nullptr ? qualified : find(name);
}

template <class Visit>
void RowRouter::for_each_row(JsonValue rows, ChunkBuilder& out, Visit visit) {
  const auto route = [&](JsonValue row) {
    if (RowShaper* shaper = table_of(row, out)) visit(*shaper, row);
  };
  if (!rows.is_array()) {
    route(rows);
    return;
  }
  std::size_t number = 0;
  try {
    for (const JsonValue row : rows.elements()) {
      ++number;
      route(row);
    }
  } catch (const BadRecord& error) {
    throw BadRecord(fmt::format("row {}: {}", number, error.what()));
  }
}

void RowRouter::put_rows(JsonValue rows, ChunkBuilder& out) {
  for_each_row(rows, out, [&out](RowShaper& shaper, JsonValue row) { shaper.put(row, out); });
}

void RowRouter::erase_rows(JsonValue rows, ChunkBuilder& out) {
  for_each_row(rows, out, [&out](RowShaper& shaper, JsonValue row) { shaper.erase(row, out); });
}

void RowRouter::begin_reset(ChunkBuilder& out) const {
  for (const std::uint32_t table : fed_tables_) out.begin_reset(table);
}

void RowRouter::end_reset(ChunkBuilder& out) const {
  for (const std::uint32_t table : fed_tables_) out.end_reset(table);
}

RowShaper* RowRouter::find(std::string_view name) {
  const auto found = std::ranges::find_if(shapers_, [name](const RowShaper& each) { return each.spec().name == name; });
  return found == shapers_.end() ? nullptr : &*found;
}

void RowRouter::count_ignored(std::string_view name, ChunkBuilder& out) {
  notice_.clear();
  fmt::format_to(std::back_inserter(notice_), "ignoring rows of the undeclared table '{}'", excerpt(name));
  out.add_notice(out.record_line(), NoticeKind::kWarnOnce, notice_);
}

}  // namespace keyfold
