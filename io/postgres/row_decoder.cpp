#include "io/postgres/row_decoder.h"

#include <fmt/core.h>

#include <algorithm>

#include "io/errors.h"
#include "io/json/json_text.h"
#include "io/rows/json_row_patcher.h"

namespace keyfold {

PgRowDecoder::PgRowDecoder(const DecodeSpec& spec, const std::vector<TableSpec>& tables) : spec_(spec) {
  for (std::uint32_t table = 0; table < tables.size(); ++table) shapers_.emplace_back(tables[table], table);
}

void PgRowDecoder::decode_copy_line(const PgRelation& relation, std::string_view line, ChunkBuilder& out) {
  change_.old_row.clear();
  read_copy_line(line, scratch_, change_.new_row);
  try {
    shapers_[relation.table].put(as_json(relation, change_.new_row, new_row_), out);
  } catch (const BadRecord& error) {
    reject(relation, error.what(), out);
  }
}

void PgRowDecoder::decode_change(const PgRelation& relation, std::string_view body, bool is_insert, ChunkBuilder& out) {
  change_.read(body);
  try {
    apply_change(relation, is_insert, out);
    if (spec_.has_dead_letter_file) out.keep_record_text(describe_change(relation));
  } catch (const BadRecord& error) {
    reject(relation, error.what(), out);
  }
}

void PgRowDecoder::apply_change(const PgRelation& relation, bool is_insert, ChunkBuilder& out) {
  RowChange change{is_insert ? RowChange::Kind::kInsert : RowChange::Kind::kUpdate};
  if (change_.new_row.empty()) {
    change.kind = RowChange::Kind::kDelete;
  } else {
    change.new_row = as_json(relation, change_.new_row, new_row_);
  }
  if (!change_.old_row.empty() || !change.new_row) change.old_row = as_json(relation, change_.old_row, old_row_);
  if (std::ranges::count(change_.new_row, PgCell::Kind::kUnchanged, &PgCell::kind) > 0)
    change.partial = PartialRow::kHasGaps;
  // An old row here always has the key's columns, so one that is null is a bad key and no other identity.
  if (change.kind == RowChange::Kind::kDelete) std::ignore = shapers_[relation.table].key_of(change.old_row);
  if (!shapers_[relation.table].old_key_in(change.old_row)) change.old_row = {};
  if (change.partial && shapers_[relation.table].spec().share.is_divided) require_stored_row(relation, change);
  changes_.write(change, shapers_[relation.table], out);
}

// The table had no such column when it was divided. Skipping the change would leave a wrong document.
void PgRowDecoder::require_stored_row(const PgRelation& relation, RowChange& change) {
  RowShaper& table = shapers_[relation.table];
  for (std::size_t index = 0; index < relation.columns.size(); ++index) {
    const PgColumn& column = relation.columns[index];
    if (change_.new_row[index].kind != PgCell::Kind::kUnchanged || !column.is_read) continue;
    const std::optional<std::string_view> old_key = table.old_key_in(change.old_row);
    if (table.spec().share.is_by_key && (!old_key || *old_key == table.key_of(change.new_row))) return;
    throw std::runtime_error(fmt::format(
        "an update of {} leaves out the large value of column '{}', which another slice may hold. Stop the cluster and "
        "start it with --migrate, which keeps the table whole and reads it again",
        relation.sql_name, column.name));
  }
  change.partial.reset();
}

JsonValue PgRowDecoder::as_json(const PgRelation& relation, const PgTuple& tuple, RowText& row) {
  if (tuple.size() != relation.columns.size()) {
    throw BadRecord(fmt::format("the row has {} columns, and its table {}", tuple.size(), relation.columns.size()));
  }
  row.text.clear();
  const bool has_only_queries = shapers_[relation.table].spec().has_only_queries;
  values_.keep_json_as_written(has_only_queries);
  for (std::size_t index = 0; index < tuple.size(); ++index) {
    const PgColumn& column = relation.columns[index];
    if (!column.is_read) continue;
    // So that a query can tell SQL's NULL from JSON's null.
    if (has_only_queries && tuple[index].kind == PgCell::Kind::kNull && !column.is_key &&
        (column.type.kind == PgType::Kind::kJson || column.type.kind == PgType::Kind::kJsonb)) {
      continue;
    }
    const char separator = row.text.empty() ? '{' : ',';
    char* const place = row.text.room(1 + column.prefix.size());
    row.text.commit(1 + column.prefix.size());
    copy_bytes(place + 1, column.prefix);
    *place = separator;
    if (tuple[index].kind == PgCell::Kind::kText) {
      values_.append(row.text, column.type, tuple[index].text);
    } else {
      row.text.append(tuple[index].kind == PgCell::Kind::kNull || column.is_key ? "null" : kGap);
    }
  }
  row.text.append('}');
  if (row.text.size() > spec_.max_record_bytes) throw BadRecord(describe_over_limit(spec_));
  return row.parser.parse_or_throw(row.text.view());
}

void PgRowDecoder::reject(const PgRelation& relation, std::string_view cause, ChunkBuilder& out) const {
  out.reject_record(out.record_line(), fmt::format("in table {}, {}", relation.sql_name, cause),
                    describe_change(relation));
}

// With values as the server sent them, since those may be what cannot be converted.
std::string PgRowDecoder::describe_change(const PgRelation& relation) const {
  std::string text = R"({"table":)" + json_quoted(relation.sql_name);
  for (const auto& [role, tuple] : {std::pair{"old", &change_.old_row}, std::pair{"new", &change_.new_row}}) {
    if (tuple->empty()) continue;
    text += fmt::format(R"(,"{}":{{)", role);
    for (std::size_t index = 0; index < std::min(tuple->size(), relation.columns.size()); ++index) {
      const PgCell& cell = (*tuple)[index];
      if (cell.kind == PgCell::Kind::kUnchanged || !relation.columns[index].is_read) continue;
      text.append(text.ends_with('{') ? "" : ",").append(relation.columns[index].prefix);
      text += cell.kind == PgCell::Kind::kNull ? "null" : json_quoted(cell.text);
    }
    text += '}';
  }
  return text + '}';
}

}  // namespace keyfold
