#include "engine/stages/table_stage.h"

#include <array>

namespace keyfold {

TableStage::TableStage(const ShardContext& context, std::uint32_t table)
    : RoundStage(context, table),
      context_(context),
      table_(table),
      stats_(context.stats.tables[table]),
      saved_(context.store, {Owner::Kind::kTable, table}),
      rows_(context, table, make_codec()),
      shadowed_in_step_(context.store),
      sender_(context, outbox_, {true, table}),
      removed_(context.store),
      numbers_(context.store, context.store.prefix({Owner::Kind::kNumbers, table})) {}

Turn TableStage::run() { return driver_.run(*this); }

bool TableStage::write(Op& op, const DecodedChunk& chunk) {
  if (op.handoff != nullptr && !op.handoff->is_ready.load(std::memory_order_acquire)) return false;
  const Ref ref = rows_.find_or_insert(chunk.key_of(op), op.key_hash);
  const bool was_held = !rows_.hold(ref);
  Entry& entry = rows_.entry(ref);
  if (op.arrival >= Arrival::kInserted) {
    shadow_shown(ref, op, chunk, was_held);
  } else if (!shadows_.empty()) {
    bring_forward(ref, op, chunk);
  }
  if (op.arrival == Arrival::kExpectsRow && !entry.row && stamps() == nullptr) warn_about_identity(op, chunk);
  if (op.kind == OpKind::kPatch) complete(op, entry.row, chunk);
  KEYFOLD_ASSERT(op.row.key().bytes == rows_.keys().key(ref), "a row is stored under its own key");
  if (entry.number == 0) entry.number = numbers_.take();
  if (entry.row.has_same_parts(op.row)) {
    stats_.unchanged.add();
  } else {
    replace(ref, std::move(op.row));
  }
  return true;
}

void TableStage::complete(Op& op, const Row& stored, const DecodedChunk& chunk) {
  RowPatcher& patcher = context_.run.patcher;
  const bool has_moved = op.handoff != nullptr && op.handoff->row;
  const bool is_old_row = has_moved && op.handoff->is_old_row;
  CompletedRow completed =
      patcher.complete(context_.shard, table_, op.partial, op.row, has_moved ? op.handoff->row : stored, is_old_row);
  // A key change that is sent again finds its row already moved.
  if (completed.has_placeholders && is_old_row)
    completed = patcher.complete(context_.shard, table_, op.partial, completed.row, stored, false);
  op.row = std::move(completed.row);
  if (completed.has_placeholders) {
    warn(op, chunk,
         "a large value that did not change was never seen, so Debezium's placeholder is sent in its place. Take a new "
         "snapshot, and use REPLICA IDENTITY FULL");
  }
}

void TableStage::remove(Ref ref) {
  Entry& entry = rows_.entry(ref);
  if (!shadows_.empty()) forget_shadow(ref);
  replace(ref, {});
  if (!entry.is_removed) removed_.push({ref});
  entry.is_removed = true;
}

void TableStage::erase_unheld(Ref /*ref*/, std::string_view key) {
  stats_.unchanged.add();
  if (sender_.has_view_keys()) sender_.send_deleted_key(driver_.step(), Row(std::array{key}, false));
}

bool TableStage::execute(const Round& round, WorkBudget& budget) {
  if (round.command == Round::Command::kPrune) sender_.send_command(driver_.step(), Change::Kind::kPrune);
  if (round.command == Round::Command::kReplayRows && !replay_rows(budget)) return false;
  sender_.send_withheld(driver_.step(), round.withheld_views);
  return true;
}

bool TableStage::close_step(WorkBudget& budget) {
  const auto end_shadow = [this](ListedRef listed) {
    const auto shadow = shadows_.find(listed.ref);
    if (shadow != shadows_.end() && !shadow->second.is_saved()) forget_shadow(listed.ref);
    return true;
  };
  const auto erase_if_gone = [this](ListedRef listed) {
    Entry& entry = rows_.entry(listed.ref);
    entry.is_removed = false;
    KEYFOLD_ASSERT(rows_.is_held(listed.ref) == static_cast<bool>(entry.row),
                   "a key has a row while a source holds it");
    if (rows_.is_held(listed.ref)) return true;
    numbers_.give_back(entry.number);
    context_.is_rehearsing ? rows_.keys().discard(listed.ref) : rows_.erase(listed.ref);
    return true;
  };
  if (!shadowed_in_step_.drain(rows_.keys(), budget, end_shadow) ||
      !removed_.drain(rows_.keys(), budget, erase_if_gone))
    return false;
  sender_.close_step();
  return true;
}

void TableStage::prefetch(LookAhead<Op> ahead, const DecodedChunk& /*chunk*/) const {
  ahead.by(1, [this](const Op& op) {
    op.row.prefetch_to_count();
    if (const Ref ref = rows_.keys().guess(op.key_hash); ref != Arena::kNone) rows_.entry(ref).row.prefetch_to_count();
  });
}

void TableStage::trace(const RowTest& is_wanted, const FollowInput& /*follow*/) {
  rows_.keys().for_each([&](Ref ref) { is_wanted(rows_.entry(ref).row); });
}

void TableStage::update_stats() {
  const StateMap<Entry>& keys = rows_.keys();
  stats_.keys.set(keys.size());
  stats_.bytes.set(keys.size_bytes() + row_bytes_);
  // A saved row lacks its header and its own copy of the key.
  const std::size_t unsaved_bytes = std::min(row_bytes_, keys.key_bytes() + (keys.cached_count() * 8));
  stats_.saved_bytes.set(keys.key_bytes() + (keys.cached_count() * rows_.saved_bytes_per_key()) + row_bytes_ -
                         unsaved_bytes + keys.uncached_bytes());
}

void TableStage::replace(Ref ref, Row row) {
  Entry& entry = rows_.entry(ref);
  rows_.mark_dirty(ref);
  row_bytes_ += row.size_bytes() - entry.row.size_bytes();
  for (IdentityIndex& index : indexes_) {
    index.remove(entry.row);
    index.add(row);
  }
  send_change(entry.number, entry.row, row);
  entry.row = std::move(row);
}

// The ordinal is doubled, so that what the old row touches can come just before what the new one does.
void TableStage::send_change(std::uint32_t number, const Row& old_row, const Row& new_row) {
  sender_.replace({driver_.step(), 2 * driver_.ordinal()}, number, old_row, new_row);
}

}  // namespace keyfold
