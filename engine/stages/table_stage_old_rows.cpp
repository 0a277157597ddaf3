// The part of TableStage that works out which stored row a change log means by an old row.
#include <fmt/core.h>

#include <algorithm>
#include <array>

#include "engine/stages/table_stage.h"

namespace keyfold {
namespace {

void make_ready(Handoff& handoff, Exchange& exchange) {
  handoff.is_ready.store(true, std::memory_order_release);
  if (handoff.receiver) exchange.wake(*handoff.receiver);
}

}  // namespace

bool TableStage::erase(const Op& op, const DecodedChunk& chunk) {
  if (op.kind == OpKind::kEraseByIdentity) return erase_by_identity(op, chunk);
  const std::string_view key = chunk.key_of(op);
  const Ref ref = rows_.find(key, op.key_hash);
  if (!driver_.admits(op, chunk, key, op.key_hash)) {
    if (op.handoff != nullptr) hand_off(Arena::kNone, op, chunk);
    return true;
  }
  if (driver_.has_versions() && !shadows_.empty()) forget_older_rows(ref, op, chunk);
  const bool is_meant = ref == Arena::kNone || bring_forward(ref, op, chunk);
  if (op.handoff != nullptr) hand_off(is_meant ? ref : Arena::kNone, op, chunk);
  if (is_meant) {
    erase_shown(ref, key);
  } else if (op.arrival == Arrival::kExpectsRow) {
    warn_about_identity(op, chunk);
  }
  return true;
}

bool TableStage::erase_by_identity(const Op& op, const DecodedChunk& chunk) {
  Handoff& handoff = *op.handoff;
  if (handoff.awaits_key.load(std::memory_order_acquire)) return false;
  if (handoff.was_at_key) return true;
  for (const std::string& key : index_for(op, chunk).find(op.digest)) {
    const Ref ref = rows_.keys().find(key);
    const bool may_erase =
        driver_.has_versions() ? driver_.admits(op, chunk, key, hash_of(key)) : rows_.is_held_by_source(ref);
    if (!may_erase && driver_.has_versions())
      warn(op, chunk,
           "an older change has the identity of a newer row; if its key is another, both rows stay, so read the log in "
           "order");
    if (!may_erase || !bring_forward(ref, op, chunk)) continue;
    if (!handoff.is_found.exchange(true)) {
      handoff.row = rows_.entry(ref).row.share();
      make_ready(handoff, context_.run.exchange);
    } else if (handoff.is_guess) {
      const Place place = chunk.place_of(chunk.records()[op.record].line);
      throw std::runtime_error(
          fmt::format("{}:{}: the old row lacks the key of table '{}', and fits several of its rows; set the table's "
                      "'identity' to the columns of its primary key",
                      place.input, place.line, context_.run.plan.tables[table_].name));
    }
    erase_shown(ref, key);
  }
  if (--handoff.searches_left == 0 && !handoff.is_found) make_ready(handoff, context_.run.exchange);
  return true;
}

// Where changes come in any order, the row that an insert has shadowed may be one whose delete is yet to come, and will
// be ignored as older. So it must not come back when the row on top of it is deleted.
void TableStage::forget_older_rows(Ref ref, const Op& op, const DecodedChunk& chunk) {
  const auto shadow = shadows_.find(ref);
  if (shadow == shadows_.end() || shadow->second.lifetime == Shadow::Lifetime::kUntilDeleted) return;
  const Row& shown = rows_.entry(ref).row;
  if (shown && op.value_size > 0 &&
      context_.run.patcher.compare(context_.shard, chunk.value_of(op), shown) == Likeness::kSame)
    forget_shadow(ref);
}

void TableStage::erase_shown(Ref ref, std::string_view key) {
  if (const auto shadow = shadows_.find(ref); shadow != shadows_.end()) {
    std::vector<Row>& rows = shadow->second.rows;
    while (!rows.empty() && !rows.back()) rows.pop_back();
    if (!rows.empty()) {
      replace(ref, take_shadowed(ref, rows, rows.size() - 1));
      if (rows.empty()) shadows_.erase(shadow);
      return;
    }
    shadows_.erase(shadow);
  }
  driver_.release(*this, ref, key);
}

void TableStage::hand_off(Ref ref, const Op& op, const DecodedChunk& chunk) {
  Handoff& handoff = *op.handoff;
  if (ref != Arena::kNone) handoff.row = rows_.entry(ref).row.share();
  if (handoff.awaits_key) {
    handoff.was_at_key = static_cast<bool>(handoff.row);
    if (handoff.was_at_key) make_ready(handoff, context_.run.exchange);
    handoff.awaits_key.store(false, std::memory_order_release);
    for (std::uint32_t shard = 0; shard < context_.run.plan.shard_count; ++shard) context_.run.exchange.wake(shard);
    return;
  }
  handoff.is_old_row = !handoff.row && handoff.takes_old_row && op.value_size > 0;
  if (handoff.is_old_row)
    handoff.row = Row(std::array{chunk.key_of(op), std::string_view(), chunk.value_of(op)}, false);
  make_ready(handoff, context_.run.exchange);
}

bool TableStage::bring_forward(Ref ref, const Op& op, const DecodedChunk& chunk) {
  const bool is_exact = op.kind == OpKind::kEraseIfSame || op.kind == OpKind::kEraseByIdentity;
  Shadow* shadow = shadows_.empty() ? nullptr : current_shadow(ref, op, chunk);
  if (shadow == nullptr && !is_exact) return true;
  const auto likeness = [&](const Row& row) {
    return row && op.value_size > 0 ? context_.run.patcher.compare(context_.shard, chunk.value_of(op), row)
                                    : Likeness::kUnclear;
  };
  const auto is_enough = [&](Likeness found) {
    return found == Likeness::kSame || (is_exact && found == Likeness::kAgrees);
  };
  const Row& shown = rows_.entry(ref).row;
  const Likeness of_shown = likeness(shown);
  if (is_enough(of_shown)) return true;
  if (shadow == nullptr) return !shown;

  std::vector<Row>& rows = shadow->rows;
  auto meant = std::ranges::find_if(rows, [&](const Row& row) { return is_enough(likeness(row)); });
  if (meant == rows.end() && is_exact) return false;
  if (meant == rows.end() && of_shown != Likeness::kOther) {
    forget_shadow(ref);  // A log that names a row by its key alone has only one row under that key.
    return true;
  }
  // If it is none that the transaction wrote, it is the one from before.
  Row row = take_shadowed(ref, rows, meant == rows.end() ? 0 : meant - rows.begin());
  push_shadowed(ref, rows);
  replace(ref, std::move(row));
  return true;
}

void TableStage::shadow_shown(Ref ref, const Op& op, const DecodedChunk& chunk, bool was_held) {
  using Lifetime = Shadow::Lifetime;
  const std::uint64_t transaction = chunk.records()[op.record].tag;
  const bool has_row = was_held && rows_.entry(ref).row;
  Shadow* shadow = shadows_.empty() ? nullptr : current_shadow(ref, op, chunk);
  if (op.arrival != Arrival::kIdentified && transaction == 0) return;
  if (!has_row && op.arrival != Arrival::kMoved) return;

  if (shadow == nullptr) shadow = &(shadows_[ref] = {driver_.source(), transaction});
  if (op.arrival == Arrival::kIdentified) shadow->lifetime = Lifetime::kUntilDeleted;
  if (chunk.splits_transactions()) shadow->lifetime = std::max(shadow->lifetime, Lifetime::kTransaction);
  if (shadow->lifetime == Lifetime::kStep) shadowed_in_step_.push({ref});
  if (has_row) {
    push_shadowed(ref, shadow->rows);
  } else {
    shadow->rows.emplace_back();
  }
}

Shadow* TableStage::current_shadow(Ref ref, const Op& op, const DecodedChunk& chunk) {
  const auto found = shadows_.find(ref);
  if (found == shadows_.end()) return nullptr;
  if (found->second.lasts_into(driver_.source(), chunk.records()[op.record].tag)) return &found->second;
  forget_shadow(ref);
  return nullptr;
}

void TableStage::push_shadowed(Ref ref, std::vector<Row>& rows) {
  rows.push_back(rows_.entry(ref).row.share());
  for (IdentityIndex& index : indexes_) index.add(rows.back());
  rows_.mark_dirty(ref);
}

Row TableStage::take_shadowed(Ref ref, std::vector<Row>& rows, std::size_t place) {
  Row row = std::move(rows[place]);
  rows.erase(rows.begin() + static_cast<std::ptrdiff_t>(place));
  for (IdentityIndex& index : indexes_) index.remove(row);
  rows_.mark_dirty(ref);
  return row;
}

void TableStage::forget_shadow(Ref ref) {
  const auto shadow = shadows_.extract(ref);
  if (shadow.empty()) return;
  std::vector<Row>& rows = shadow.mapped().rows;
  while (!rows.empty()) std::ignore = take_shadowed(ref, rows, rows.size() - 1);
}

IdentityIndex& TableStage::index_for(const Op& op, const DecodedChunk& chunk) {
  constexpr std::size_t kMaxIndexes = 4;
  if (const auto found = std::ranges::find(indexes_, op.key_hash, &IdentityIndex::columns); found != indexes_.end())
    return *found;
  if (indexes_.size() == kMaxIndexes) {
    indexes_.front().clear();
    indexes_.erase(indexes_.begin());
  }
  IdentityIndex& index = indexes_.emplace_back(context_, op.key_hash, chunk.value_of(op));
  rows_.keys().for_each([&](Ref ref) {
    index.add(rows_.entry(ref).row);
    if (const auto shadow = shadows_.find(ref); shadow != shadows_.end()) {
      for (const Row& row : shadow->second.rows) index.add(row);
    }
  });
  return index;
}

void TableStage::warn_about_identity(const Op& op, const DecodedChunk& chunk) const {
  warn(op, chunk,
       "a change is of a row that its key does not find. If the key is not the primary key, set 'identity' to that, or "
       "old keys stay alive");
}

void TableStage::warn(const Op& op, const DecodedChunk& chunk, std::string_view text) const {
  context_.run.observer.notice(chunk.place_of(chunk.records()[op.record].line), NoticeKind::kWarnOnce,
                               fmt::format("in table '{}', {}", context_.run.plan.tables[table_].name, text), 1);
}

}  // namespace keyfold
