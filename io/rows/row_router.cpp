#include "io/rows/row_router.h"

#include <fmt/core.h>
#include <fnmatch.h>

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
  if (shaper != nullptr) last_table_ = shaper->table();
  return shaper;
}

RowShaper* RowRouter::table_named(TableName name, ChunkBuilder& out) {
  if (routing_.table && !routing_.takes_one_origin) return &shapers_[*routing_.table];
  const auto known = std::ranges::find_if(origins_, [&](const Origin& each) {
    return each.name == name.name && each.schema == name.schema && each.database == name.database;
  });
  const Origin& origin = known != origins_.end() ? *known : resolve(name);
  last_origin_ = static_cast<std::size_t>(&origin - origins_.data());
  return table_again(last_origin_, out);
}

RowShaper* RowRouter::table_again(std::size_t origin_number, ChunkBuilder& out) {
  if (routing_.table && !routing_.takes_one_origin) return &shapers_[*routing_.table];
  const Origin& origin = origins_[origin_number];
  partition_ = origin.is_partition ? &origin : nullptr;
  if (origin.shaper == nullptr) {
    count_ignored(origin.schema_and_name, out);
  } else if (origin.is_unqualified) {
    out.note_origin(origin.shaper->table(), origin.full_name);
  }
  if (origin.shaper != nullptr) last_table_ = origin.shaper->table();
  return origin.shaper;
}

const RowShaper* RowRouter::look_up(JsonValue row, JsonValue source) {
  if (routing_.table) return &shapers_[*routing_.table];
  if (routing_.table_from) return find(text_or_empty(routing_.table_from->find(row)));
  const std::string database = text_or_empty(source["db"]);
  const std::string name = text_or_empty(source[source["table"] ? "table" : "collection"]);
  return source["schema"].is_string() ? look_up({database, text_or_empty(source["schema"]), name})
                                      : look_up({"", database, name});
}

const RowRouter::Origin& RowRouter::resolve(TableName name) {
  if (origins_.size() == kMaxOrigins) origins_.pop_back();
  Origin& origin =
      origins_.emplace_back(Origin{std::string(name.database), std::string(name.schema), std::string(name.name)});
  origin.schema_and_name.assign(name.schema).append(name.schema.empty() ? "" : ".").append(name.name);
  origin.full_name.assign(name.database).append(name.database.empty() ? "" : ".").append(origin.schema_and_name);
  origin.shaper = routing_.table ? nullptr : find(origin.full_name);
  origin.is_unqualified = origin.shaper == nullptr;
  if (origin.is_unqualified) origin.shaper = routing_.table ? &shapers_[*routing_.table] : find(origin.schema_and_name);
  if (origin.shaper == nullptr) origin.shaper = find(name.name);
  if (origin.shaper == nullptr && origin.full_name == origin.name) origin.shaper = find_queried(name.name, true);
  if (origin.shaper != nullptr && (!routing_.table || origin.shaper->spec().partition_tables.empty())) return origin;
  origin.shaper = find_parent(origin);
  origin.is_partition = origin.shaper != nullptr;
  origin.is_unqualified = false;
  return origin;
}

RowShaper* RowRouter::find_parent(const Origin& origin) {
  const auto matches = [&origin](const std::string& pattern) {
    return std::ranges::any_of(
        std::array{&origin.name, &origin.schema_and_name, &origin.full_name},
        [&](const std::string* name) { return fnmatch(pattern.c_str(), name->c_str(), 0) == 0; });
  };
  for (const std::uint32_t table : fed_tables_) {
    if (std::ranges::any_of(shapers_[table].spec().partition_tables, matches)) return &shapers_[table];
  }
  return nullptr;
}

// A stored row does not say which partition it is in.
void RowRouter::truncate(const RowShaper& table, ChunkBuilder& out) const {
  if (partition_ != nullptr) {
    out.add_notice(
        out.record_line(), NoticeKind::kWarnOnce,
        fmt::format("ignoring TRUNCATE of the partition {}: its rows stay, unless the parent is truncated too",
                    excerpt(partition_->schema_and_name)));
    return;
  }
  if (routing_.merges_topics) {
    throw BadRecord(
        fmt::format("this TRUNCATE would also delete the rows that the source's other topics have put into table '{}'; "
                    "give each topic a source of its own",
                    table.spec().name));
  }
  out.begin_reset(table.table());
  out.end_reset(table.table());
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
  if (qualified != nullptr) return qualified;
  RowShaper* table = find(name);
  return table != nullptr ? table : find_parent({.name = std::string(name), .schema_and_name = scratch_});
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
  return found == shapers_.end() ? find_queried(name, false) : &*found;
}

RowShaper* RowRouter::find_queried(std::string_view name, bool ignores_schema) {
  const auto found = std::ranges::find_if(shapers_, [=](const RowShaper& each) {
    const std::string_view own = each.spec().name;
    return each.spec().is_queried() && equals_in_any_case(ignores_schema ? without_schema(own) : own, name);
  });
  return found == shapers_.end() ? nullptr : &*found;
}

void RowRouter::count_ignored(std::string_view name, ChunkBuilder& out) {
  if (notice_.empty() || name != ignored_name_) notice_ = describe_ignored(ignored_name_ = name);
  out.add_notice(out.record_line(), NoticeKind::kWarnOnce, notice_);
  out.note_ignored(name);
}

std::string RowRouter::describe_ignored(std::string_view name) const {
  std::string notice = fmt::format("ignoring rows of the undeclared table '{}'", excerpt(name));
  const auto may_be_parent = [own = without_schema(name)](const RowShaper& each) {
    const std::string_view parent = without_schema(each.spec().name);
    const std::string_view rest = own.starts_with(parent) ? own.substr(parent.size()) : "";
    return rest.starts_with('_') && rest.find_first_of("0123456789") != std::string_view::npos;
  };
  if (!routing_.table_from && std::ranges::any_of(shapers_, may_be_parent))
    notice += " (if it is a partition, name it in its parent's partition_tables, or --partition-tables)";
  return notice;
}

}  // namespace keyfold
