#include "io/postgres/change_router.h"

#include <algorithm>

namespace keyfold {

void PgChangeRouter::set_tables(std::vector<PgTable> tables) {
  tables_ = std::move(tables);
  for (auto& [oid, route] : routes_) connect(route);
}

void PgChangeRouter::take(std::string_view message) {
  PgReader in(message);
  switch (in.byte()) {
    case 'B':
      transaction_ = {in.number<Lsn>(), in.number<std::uint64_t>()};
      note_progress(transaction_.lsn);
      is_in_transaction_ = true;
      context_.progress.unread_since_ms = static_cast<std::int64_t>(transaction_.commit_time_us / 1000) +
                                          (kPostgresEpoch / std::chrono::milliseconds(1));
      break;
    case 'C':
      if (has_changes_) out_.set_witness(transaction_);
      in.bytes(1 + sizeof(Lsn));
      is_in_transaction_ = has_changes_ = false;
      note_progress(in.number<Lsn>());  // Where it ends.
      out_.commit(reached_);
      if (deferred_ != nullptr) deferred_->end_transaction();
      break;
    case 'I':
    case 'U':
    case 'D':
      has_changes_ = true;
      if (Route& route = route_of(in.number<std::uint32_t>()); route.relation) {
        if (route.watches_labels) check_labels(route, in.rest());
        add(message.front() == 'I' ? PgItem::kInsert : PgItem::kChange, route, in.rest());
      }
      break;
    case 'T':
      take_truncate(in);
      break;
    case 'R':
      take_relation(PgRelationMessage(in));
      break;
    case 'Y':  // A type's name, an origin, a user's message.
    case 'O':
    case 'M':
      break;
    default:
      PgReader::fail();
  }
}

void PgChangeRouter::note_progress(Lsn lsn) {
  if (!is_in_transaction_) reached_ = std::max(reached_, lsn);
}

void PgChangeRouter::take_relation(PgRelationMessage message) {
  const auto [found, is_new] = routes_.try_emplace(message.oid, Route{message});
  Route& route = found->second;
  const PgRelationMessage& known = route.message;
  if (!is_new && known.columns == message.columns && known.name == message.name && known.schema == message.schema)
    return;
  route.message = std::move(message);
  connect(route);
  if (route.relation) check_columns_(*route.relation);
}

// No message tells that an enum has changed, so the first sign is a row with an unknown label.
void PgChangeRouter::check_labels(Route& route, std::string_view change) {
  change_.read(change);
  const std::vector<PgColumn>& columns = route.relation->columns;
  for (std::size_t index = 0; index < std::min(columns.size(), change_.new_row.size()); ++index) {
    const std::vector<std::string>& labels = columns[index].type.labels;
    const PgCell& cell = change_.new_row[index];
    if (labels.empty() || cell.kind != PgCell::Kind::kText || std::ranges::count(labels, cell.text) > 0) continue;
    connect(route);
    check_columns_(*route.relation);
    return;
  }
}

void PgChangeRouter::take_truncate(PgReader& in) {
  has_changes_ = true;
  const auto count = in.number<std::uint32_t>();
  in.byte();  // Its options.
  for (std::uint32_t index = 0; index < count; ++index) {
    const Route& route = route_of(in.number<std::uint32_t>());
    if (route.relation) add(PgItem::kTruncate, route);
  }
}

void PgChangeRouter::add(PgItem kind, const Route& route, std::string_view bytes) {
  if (deferred_ != nullptr && deferred_->takes(*route.relation)) {
    deferred_->add(kind, route.relation, bytes);
  } else {
    out_.add(kind, route.relation, bytes);
  }
}

// A message describes the table as it was then, which may be under another name, or an earlier table of this name.
void PgChangeRouter::connect(Route& route) {
  const PgRelationMessage& message = route.message;
  const auto table = std::ranges::find_if(tables_, [&](const PgTable& ours) {
    return ours.oid == message.oid || (ours.schema == message.schema && ours.name == message.name);
  });
  route.relation.reset();
  route.watches_labels = false;
  if (table == tables_.end()) return;
  PgRelation relation{table->relation.table, table->relation.sql_name};
  for (const auto& [name, type, modifier] : message.columns) {
    PgColumn& column = relation.columns.emplace_back(name, look_up_type_(type));
    column.is_key = std::ranges::count(table->key_columns, name) > 0;
    column.is_read = column.is_key || context_.tables[relation.table].stores(name);
    column.modifier = modifier;
    route.watches_labels = route.watches_labels || (table->is_queried && !column.type.labels.empty());
  }
  route.relation = std::make_shared<const PgRelation>(std::move(relation));
}

PgChangeRouter::Route& PgChangeRouter::route_of(std::uint32_t oid) {
  const auto found = routes_.find(oid);
  if (found == routes_.end()) PgReader::fail();
  return found->second;
}

}  // namespace keyfold
