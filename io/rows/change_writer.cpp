#include "io/rows/change_writer.h"

#include <algorithm>

#include "io/errors.h"
#include "io/rows/old_row.h"

namespace keyfold {
namespace {

using ChangeKind = RowChange::Kind;

// A routing transform adds this to the Kafka key, and it is no column.
constexpr std::string_view kRoutingField = "__dbz__physicalTableIdentifier";

std::size_t count_filled_key_fields(JsonValue row, const KeySpec& key) {
  return static_cast<std::size_t>(
      std::ranges::count_if(key.fields, [row](const FieldPath& field) { return may_be_filler(field.find(row)); }));
}

// Whether the old row's key may be a filler, while other columns say which row is meant.
bool is_key_in_doubt(JsonValue old_row, const KeySpec& key) {
  if (!old_row.is_object() || count_filled_key_fields(old_row, key) == 0) return false;
  for (const auto [name, value] : old_row.members()) {
    const auto is_it = [column = name](const FieldPath& field) { return column.equals(field.first_name()); };
    if (!may_be_filler(value) && std::ranges::none_of(key.fields, is_it)) return true;
  }
  return false;
}

bool has_fields_of(JsonValue row, JsonValue message_key) {
  std::string scratch;
  for (const auto [name, value] : message_key.members()) {
    if (!name.equals(kRoutingField) && !row[name.text(scratch)]) return false;
  }
  return true;
}

std::string_view text_of_row(JsonValue row) { return row.is_object() ? row.raw() : std::string_view(); }

}  // namespace

void ChangeWriter::write(const RowChange& change, RowShaper& table, ChunkBuilder& out) {
  const TableSpec& spec = table.spec();
  const bool may_guess = change.has_fillers && !table.has_given_key() && spec.identity.empty() && !change.message_key;
  // A key that an update gives up is deleted as of the new row.
  const auto old_subject =
      change.has_fillers ? StampReader::Subject::kDeleteWithFillers : StampReader::Subject::kDelete;
  const ChunkBuilder::Stamping stamping(out, change.kind == ChangeKind::kDelete
                                                 ? table.stamp_of(change.old_row, old_subject, out)
                                                 : table.stamp_of(change.new_row, out));
  Placement placement;
  // Most changes name no old row in any way, and so have nothing to erase.
  if (change.kind != ChangeKind::kDelete && !change.old_row.is_object() && !change.message_key &&
      spec.identity.empty() && spec.has_default_key()) {
    if (change.kind == ChangeKind::kInsert) placement.arrival = Arrival::kInserted;
  } else if (find_identity(change, table)) {
    placement = erase_by_identity(change, table, out);
  } else if (may_guess && is_key_in_doubt(change.old_row, spec.key)) {
    placement = erase_by_guess(change, table, out);
  } else {
    placement = erase_by_key(change, table, out);
    if (may_guess && change.kind == ChangeKind::kUpdate && !change.old_row.is_object() && !spec.has_default_key())
      placement.arrival = Arrival::kExpectsRow;
  }
  if (change.kind == ChangeKind::kDelete) return;
  placement.partial = change.partial;
  // Debezium sends a changed key as a delete and then an insert.
  placement.follows_delete = change.kind == ChangeKind::kInsert && change.partial == PartialRow::kHasPlaceholders;
  if (Row row = table.shape(change.new_row)) {
    out.put(table.table(), std::move(row), placement);
  } else {
    out.erase(table.table(), table.key_of(change.new_row));
  }
}

Placement ChangeWriter::erase_by_key(const RowChange& change, RowShaper& table, ChunkBuilder& out) {
  const std::string_view old_row = text_of_row(change.old_row);
  if (change.kind == ChangeKind::kDelete) {
    const bool takes_message_key = !table.has_given_key() && table.old_key_in(change.message_key);
    if (!table.has_given_key() && !takes_message_key) require_object(change.old_row, "a delete's 'before'");
    out.erase(table.table(), table.key_of(takes_message_key ? change.message_key : change.old_row), old_row, nullptr);
    return {};
  }
  if (change.kind == ChangeKind::kInsert) return {.arrival = Arrival::kInserted};
  const auto old_key = table.has_given_key() ? std::nullopt : table.old_key_in(change.old_row);
  if (!old_key || *old_key == table.key_of(change.new_row)) return {.old_row = old_row};
  Handoff* handoff = change.partial ? &out.new_handoff() : nullptr;
  out.erase(table.table(), *old_key, old_row, handoff);
  return {.arrival = Arrival::kMoved, .handoff = handoff};
}

Placement ChangeWriter::erase_by_identity(const RowChange& change, RowShaper& table, ChunkBuilder& out) {
  if (change.kind == ChangeKind::kInsert) {
    out.erase_if_same(table.table(), table.key_of(change.new_row), identity_.view(), nullptr, false);  // If replayed.
    return {.arrival = Arrival::kIdentified};
  }
  Handoff& handoff = out.new_handoff();
  const auto old_key = table.old_key_in(change.old_row);
  if (old_key && count_filled_key_fields(change.old_row, table.spec().key) == 0) {
    out.erase_if_same(table.table(), *old_key, identity_.view(), &handoff, false);
  } else {
    search(table.table(), handoff, out);
  }
  return {.arrival = Arrival::kIdentified, .handoff = change.partial ? &handoff : nullptr};
}

// A key of zero may be real, so the row under it is tried first. With a real part in the key, other columns are no
// guide.
Placement ChangeWriter::erase_by_guess(const RowChange& change, RowShaper& table, ChunkBuilder& out) {
  take_fields(change.old_row, [](JsonValue::Member member) { return !may_be_filler(member.value); });
  const KeySpec& key = table.spec().key;
  const auto old_key = table.old_key_in(change.old_row);
  const bool searches = !old_key || count_filled_key_fields(change.old_row, key) == key.fields.size();
  Handoff& handoff = out.new_handoff();
  handoff.is_guess = true;
  handoff.awaits_key = old_key && searches;
  if (old_key) out.erase_if_same(table.table(), *old_key, identity_.view(), &handoff, !searches);
  if (searches) search(table.table(), handoff, out);
  return {.arrival = Arrival::kInserted, .handoff = change.partial ? &handoff : nullptr};
}

bool ChangeWriter::find_identity(const RowChange& change, RowShaper& table) {
  if (table.has_given_key()) return false;
  const std::vector<std::string>& columns = table.spec().identity;
  const JsonValue row = change.old_row.is_object() ? change.old_row : change.new_row;
  if (!columns.empty() && row.is_object()) {
    for (const std::string& column : columns) {
      if (row[column].is_null_or_missing())
        throw BadRecord("the identity's column '" + column + "' is " + std::string(row[column].kind_name()));
    }
    take_fields(row, [&](auto member) { return std::ranges::count(columns, member.name.text(scratch_)) > 0; });
    return true;
  }
  if (change.message_key.is_object()) {
    if (table.old_key_in(change.message_key) || (row.is_object() && !has_fields_of(row, change.message_key)))
      return false;
    take_fields(change.message_key, [](JsonValue::Member member) { return !member.name.equals(kRoutingField); });
    return true;
  }
  if (change.has_fillers || change.old_row.members().empty() || table.old_key_in(change.old_row)) return false;
  take_fields(change.old_row, [](JsonValue::Member /*member*/) { return true; });
  return true;
}

template <class IsWanted>
void ChangeWriter::take_fields(JsonValue row, IsWanted is_wanted) {
  identity_.clear();
  for (const JsonValue::Member member : row.members()) {
    if (!is_wanted(member)) continue;
    identity_.append(identity_.empty() ? '{' : ',');
    member.append_minified(identity_);
  }
  if (identity_.empty()) throw BadRecord("nothing in the record tells which row it is of");
  identity_.append('}');
}

void ChangeWriter::search(std::uint32_t table, Handoff& handoff, ChunkBuilder& out) {
  const JsonValue identity = parser_.parse_or_throw(identity_.view());
  scratch_.clear();
  for (const auto [name, value] : identity.members()) scratch_ += name.raw();
  out.erase_by_identity(table, {identity_.view(), hash_of(scratch_), identity_of(identity, identity)}, handoff);
}

}  // namespace keyfold
