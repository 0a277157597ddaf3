#include "engine/stages/table_stage.h"

#include <array>

#include "engine/stages/join_sender.h"

namespace keyfold {
namespace {

// A saved entry is these flags, its shadow if it has one, and then its row's parts.
constexpr unsigned kRowKeyIsJson = 1;
constexpr unsigned kHasShadow = 2;

}  // namespace

TableStage::TableStage(const ShardContext& context, std::uint32_t table)
    : RoundStage(context, table),
      context_(context),
      table_(table),
      stats_(context.stats.tables[table]),
      saved_(context.run.checkpointer, table_owner(table)),
      rows_(context, table, saved_) {
  const Plan& plan = context.run.plan;
  for (const std::uint32_t index : plan.nodes_of(table)) {
    const NodePlan& node = plan.nodes[index];
    if (node.is_root() || !node.children.empty()) {
      document_routes_.push_back(outbox_.add_local_route(document_stage_of(index)));
      if (node.is_root()) root_routes_.push_back(document_routes_.back());
    } else {
      child_uses_.push_back({outbox_.add_route(join_stage_of(index), plan.shard_count), &node});
    }
  }
  // After the local routes: a row must reach its document before any join can answer for it.
  for (const std::uint32_t index : plan.nodes_of(table)) {
    for (const std::uint32_t child : plan.nodes[index].children) {
      parent_uses_.push_back({outbox_.add_route(join_stage_of(child), 0), plan.nodes[child].parent_match_part});
    }
  }
}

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
  if (op.arrival == Arrival::kExpectsRow && !entry.row) warn_about_identity(op, chunk);
  if (op.kind == OpKind::kPatch) complete(op, entry.row, chunk);
  KEYFOLD_ASSERT(op.row.key().bytes == rows_.keys().key(ref), "a row is stored under its own key");
  if (entry.number == 0) assign_number(entry);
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
  if (!entry.is_removed) removed_.push_back(ref);
  entry.is_removed = true;
}

void TableStage::erase_unheld(Ref /*ref*/, std::string_view key) {
  stats_.unchanged.add();
  if (!root_routes_.empty()) send_to_roots(Change::Kind::kDeleteKey, Row(std::array{key}, false));
}

bool TableStage::execute(Round::Command command, WorkBudget& budget) {
  if (command == Round::Command::kPrune) {
    send_to_roots(Change::Kind::kPrune, {});
    return true;
  }
  const bool is_replayed = rows_.keys().scan(next_slot_to_replay_, budget, [this](Ref ref) {
    Entry& entry = rows_.entry(ref);
    assign_number(entry);
    if (entry.row.is_visible()) send_change({context_.shard, entry.number}, {}, entry.row);
  });
  if (is_replayed) send_to_roots(Change::Kind::kCloseStep, {});
  return is_replayed;
}

bool TableStage::close_step(WorkBudget& budget) {
  for (; !shadowed_in_step_.empty(); shadowed_in_step_.pop_back(), budget.spend()) {
    if (budget.is_spent()) return false;
    const auto shadow = shadows_.find(shadowed_in_step_.back());
    if (shadow != shadows_.end() && !shadow->second.is_saved()) forget_shadow(shadow->first);
  }
  const bool is_done = budget.walk(next_removed_, removed_.size(), [this](std::size_t index) {
    const Ref ref = removed_[index];
    Entry& entry = rows_.entry(ref);
    entry.is_removed = false;
    KEYFOLD_ASSERT(rows_.is_held(ref) == static_cast<bool>(entry.row), "a key has a row while a source holds it");
    if (rows_.is_held(ref)) return;
    free_numbers_.push_back(entry.number);
    rows_.erase(ref);
  });
  if (!is_done) return false;
  removed_.clear();
  next_removed_ = 0;
  return true;
}

void TableStage::prefetch(std::span<const Op> upcoming, const DecodedChunk& /*chunk*/) const {
  const Op& op = upcoming[5];
  op.row.prefetch();
  if (const Ref ref = rows_.keys().guess(op.key_hash); ref != Arena::kNone) rows_.entry(ref).row.prefetch();
}

void TableStage::update_stats() {
  const KeyMap<Entry>& keys = rows_.keys();
  stats_.keys.set(keys.size());
  stats_.bytes.set(keys.size_bytes() + row_bytes_);
  // A saved row lacks its header and its own copy of the key.
  const std::size_t unsaved_bytes = std::min(row_bytes_, keys.key_bytes() + (keys.size() * 8));
  stats_.saved_bytes.set(keys.key_bytes() + (keys.size() * rows_.saved_bytes_per_key()) + row_bytes_ - unsaved_bytes);
}

void TableStage::save(bool is_full) {
  if (is_full) saved_.discard();
  rows_.save(is_full, [this](Ref ref, ByteBuffer& out) {
    const Row& row = rows_.entry(ref).row;
    if (!row) return false;
    const auto shadow = shadows_.empty() ? shadows_.end() : shadows_.find(ref);
    const bool has_shadow = shadow != shadows_.end() && shadow->second.is_saved();
    put_number(out, (row.key().is_json ? kRowKeyIsJson : 0) | (has_shadow ? kHasShadow : 0));
    if (has_shadow) put_shadow(out, shadow->second);
    for (PartIndex part = kValuePart; part < row.part_count(); ++part) put_bytes(out, row.part(part));
    return true;
  });
  saved_.write();
}

void TableStage::restore(std::string_view key, std::uint64_t hash, std::string_view payload) {
  const Ref ref = rows_.find_or_insert(key, hash);
  Entry& entry = rows_.entry(ref);
  row_bytes_ -= entry.row.size_bytes();
  if (!shadows_.empty()) shadows_.erase(ref);
  if (payload.empty()) {
    rows_.discard(ref);
    return;
  }
  WireReader fields(payload);
  rows_.restore_holders(ref, fields);
  const std::uint64_t flags = fields.number();
  const bool key_is_json = (flags & kRowKeyIsJson) != 0;
  if ((flags & kHasShadow) != 0) {
    if (Shadow shadow = read_shadow(fields, {key, key_is_json}); !shadow.rows.empty())
      shadows_[ref] = std::move(shadow);
  }
  parts_.assign(1, key);
  while (!fields.empty()) parts_.push_back(fields.bytes());
  entry.row = Row(parts_, key_is_json);
  row_bytes_ += entry.row.size_bytes();
}

void TableStage::assign_number(Entry& entry) {
  KEYFOLD_ASSERT(entry.number == 0, "a row is numbered once");
  if (free_numbers_.empty()) free_numbers_.push_back(++last_number_);
  entry.number = free_numbers_.back();
  free_numbers_.pop_back();
}

void TableStage::send_to_roots(Change::Kind kind, const Row& row) {
  for (const Outbox::Route route : root_routes_)
    outbox_.send_local(route, {.step = driver_.step(), .row = row.share(), .kind = kind}, row.size_bytes());
}

void TableStage::replace(Ref ref, Row row) {
  Entry& entry = rows_.entry(ref);
  rows_.mark_dirty(ref);
  row_bytes_ += row.size_bytes() - entry.row.size_bytes();
  for (IdentityIndex& index : indexes_) {
    index.remove(ref, entry.row);
    index.add(ref, row);
  }
  const Row none;
  if (entry.row.is_visible() || row.is_visible()) {
    send_change({context_.shard, entry.number}, entry.row.is_visible() ? entry.row : none,
                row.is_visible() ? row : none);
  } else if (row) {
    send_to_roots(Change::Kind::kDeleteKey, row);
  }
  entry.row = std::move(row);
}

void TableStage::send_change(RowId id, const Row& old_row, const Row& new_row) {
  const Step step = driver_.step();
  // Doubled, so that what the old row touches can come just before what the new one does.
  const std::uint64_t ordinal = 2 * driver_.ordinal();
  JoinSender joins(outbox_, context_.run.plan.shard_count, step, ordinal);
  for (const Outbox::Route route : document_routes_) {
    outbox_.send_local(route, {.step = step, .ordinal = ordinal, .row = new_row.share(), .id = id},
                       new_row.size_bytes());
  }
  for (const ParentUse& use : parent_uses_) joins.replace_parent(use.route, use.match_part, id, old_row, new_row);
  for (const ChildUse& use : child_uses_) {
    joins.replace_child(use.route, {use.node->match_part, use.node->sort_part}, old_row, new_row);
  }
}

}  // namespace keyfold
