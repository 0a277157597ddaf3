// The part of TableStage that takes its entries to checkpoints and to the store, and back.
#include "engine/stages/saved_forms.h"
#include "engine/stages/table_stage.h"

namespace keyfold {

EntryCodec TableStage::make_codec() {
  return {&saved_, [this](Ref ref, ByteBuffer& out) { save_entry(ref, out); },
          [this](Ref ref, WireReader fields) { load_entry(ref, fields); },
          [this](Ref ref, Serializer& serializer) { transfer_entry(ref, serializer); },
          [this](Ref ref) { unload_entry(ref); }};
}

void TableStage::save_entry(Ref ref, ByteBuffer& out) {
  const Row& row = rows_.entry(ref).row;
  if (!row) return;
  const auto shadow = shadows_.empty() ? shadows_.end() : shadows_.find(ref);
  const bool has_shadow = shadow != shadows_.end() && shadow->second.is_saved();
  out.append(rows_.holders(ref));
  put_number(out, (row.key().is_json ? kRowKeyIsJson : 0) | (has_shadow ? kRowHasShadow : 0));
  if (has_shadow) put_shadow(out, shadow->second);
  put_row_parts(out, row);
}

void TableStage::load_entry(Ref ref, WireReader fields) {
  rows_.set_holders(ref, fields);
  const std::uint64_t flags = fields.number();
  const Key key{rows_.keys().key(ref), (flags & kRowKeyIsJson) != 0};
  if ((flags & kRowHasShadow) != 0) {
    if (Shadow shadow = read_shadow(fields, key); !shadow.rows.empty()) shadows_[ref] = std::move(shadow);
  }
  rows_.entry(ref).row = read_row_parts(fields, key, parts_);
  row_bytes_ += rows_.entry(ref).row.size_bytes();
}

void TableStage::unload_entry(Ref ref) {
  row_bytes_ -= rows_.entry(ref).row.size_bytes();
  if (!shadows_.empty()) shadows_.erase(ref);
}

void TableStage::transfer_entry(Ref ref, Serializer& serializer) {
  Entry& entry = rows_.entry(ref);
  serializer(entry.number, entry.reset_mark, entry.is_removed);
  if (!entry.row) {
    if (WireReader holders(serializer.pass(rows_.holders(ref))); serializer.is_reading())
      rows_.set_holders(ref, holders);
  }
  if (serializer.pass(!shadows_.empty() && shadows_.contains(ref))) serializer(shadows_[ref]);
}

void TableStage::restore(Owner::Kind /*kind*/, std::string_view key, std::uint64_t hash, std::string_view payload) {
  const Ref ref = rows_.find_or_insert(key, hash);
  unload_entry(ref);
  Entry& entry = rows_.entry(ref);
  if (payload.empty() && entry.number == 0) return rows_.keys().discard(ref);
  Row old_row = std::move(entry.row);
  if (payload.empty()) {
    rows_.clear_holders(ref);
    if (!std::exchange(entry.is_removed, true)) removed_.push({ref});
  } else {
    load_entry(ref, WireReader(payload));
  }
  if (!has_replayed_ || entry.row.has_same_parts(old_row)) return;
  if (entry.number == 0) entry.number = numbers_.take();
  restored_.push_back({entry.number, std::move(old_row), entry.row.share()});
}

bool TableStage::replay_rows(WorkBudget& budget) {
  const auto send_row = [this](Ref ref) {
    Entry& entry = rows_.entry(ref);
    if (entry.number != 0) return;
    entry.number = numbers_.take();
    rows_.keys().mark_changed(ref);
    if (entry.row.is_visible()) send_change(entry.number, {}, entry.row);
  };
  const auto send_restored = [this](std::size_t index) {
    const RestoredChange change = std::move(restored_[index]);
    send_change(change.number, change.old_row, change.new_row);
  };
  if (!has_replayed_ && !rows_.keys().scan(budget, send_row)) return false;
  has_replayed_ = true;
  if (!budget.walk(next_restored_, restored_.size(), send_restored)) return false;
  release_memory(restored_);
  next_restored_ = 0;
  return true;
}

void TableStage::save_rows(Save& save) {
  saved_.begin(save);
  rows_.keys().save(save);
  saved_.end();
}

void TableStage::spill_rows() {
  shadowed_in_step_.spill(rows_.keys());
  removed_.spill(rows_.keys());
  rows_.spill();
  release_memory(shadows_);
  row_bytes_ = 0;
  for (IdentityIndex& index : indexes_) index.spill();
  numbers_.spill();
}

void TableStage::transfer_rows(Serializer& serializer) {
  serializer(rows_, numbers_);
  const std::size_t index_count = serializer.pass(indexes_.size());
  while (indexes_.size() < index_count) indexes_.emplace_back(context_);
  for (IdentityIndex& index : indexes_) serializer(index);
}

}  // namespace keyfold
