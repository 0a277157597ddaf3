#include "engine/steps/decoded_chunk.h"

#include <algorithm>

#include "engine/state/serializer.h"

namespace keyfold {
namespace {

template <class Ops>
auto ops_of_records(Ops& ops, std::uint32_t first_record, std::uint32_t end_record) {
  // A segment is mostly all but the chunk's last transaction, and each step of a search would miss the cache.
  const auto place_of = [&ops](std::uint32_t record) {
    if (ops.empty() || ops.front().record >= record) return ops.begin();
    return ops.back().record < record ? ops.end() : std::ranges::lower_bound(ops, record, {}, &Op::record);
  };
  return std::span(place_of(first_record), place_of(end_record));
}

}  // namespace

std::span<const Op> DecodedChunk::ops(std::uint32_t table, std::uint32_t shard, std::uint32_t first_record,
                                      std::uint32_t end_record) const {
  return ops_of_records(ops_[index_of(table, shard)], first_record, end_record);
}

std::span<Op> DecodedChunk::own_ops(std::uint32_t table, std::uint32_t shard, std::uint32_t first_record,
                                    std::uint32_t end_record) {
  return ops_of_records(ops_[index_of(table, shard)], first_record, end_record);
}

std::span<const TimeMark> DecodedChunk::time_marks(std::uint32_t table, std::uint32_t first_record,
                                                   std::uint32_t end_record) const {
  return {std::ranges::lower_bound(time_marks_[table], first_record, {}, &TimeMark::record),
          std::ranges::lower_bound(time_marks_[table], end_record, {}, &TimeMark::record)};
}

std::string_view DecodedChunk::kept_text(std::uint32_t record) const {
  if (record >= kept_texts_.size()) return {};
  return values_.view(kept_texts_[record][0], kept_texts_[record][1]);
}

void DecodedChunk::begin_sequencing() {
  if (input_) first_line_ = std::exchange(input_->next_line, input_->next_line + line_count_);
  steps_.assign(records_.size(), kNoStep);
}

bool DecodedChunk::has_ops(std::uint32_t table) const {
  return dropped_counts_[table] > 0 || std::ranges::any_of(std::span(ops_).subspan(index_of(table, 0), shard_count_),
                                                           [](const std::vector<Op>& ops) { return !ops.empty(); });
}

Handoff* DecodedChunk::handoff_of_delete(std::uint32_t table, std::uint32_t record) {
  Op* erase = nullptr;
  for (std::uint32_t shard = 0; shard < shard_count_; ++shard) {
    for (Op& op : own_ops(table, shard, record, record + 1)) {
      if (op.kind != OpKind::kErase && op.kind != OpKind::kEraseIfSame && op.kind != OpKind::kEraseByIdentity)
        return nullptr;
      erase = &op;
    }
  }
  if (erase == nullptr) return nullptr;
  if (erase->handoff == nullptr) erase->handoff = &handoffs_.emplace_back();
  return erase->handoff;
}

void DecodedChunk::link(const KeyChange& change, Handoff& handoff) {
  ops_[index_of(change.table, change.shard)][change.op].handoff = &handoff;
  handoff.receiver = change.shard;
  handoff.takes_old_row = true;
}

void DecodedChunk::release_handoffs(std::uint32_t record) {
  for (std::size_t index = 0; index < ops_.size() && !handoffs_.empty(); ++index) {
    for (const Op& op : std::ranges::equal_range(ops_[index], record, {}, &Op::record)) {
      if (op.handoff != nullptr && op.kind != OpKind::kPatch) op.handoff->is_ready = true;
    }
  }
}

void DecodedChunk::transfer(Serializer& serializer) {
  const auto move_through = [&serializer](auto&... lists) {
    serializer(lists...);
    if (!serializer.is_reading()) (release_memory(lists), ...);
  };
  move_through(records_, keys_, values_, logged_changes_, kept_texts_, key_changes_);
  for (std::vector<Op>& ops : ops_) move_through(ops);
  for (std::vector<TimeMark>& marks : time_marks_) move_through(marks);
  steps_ = std::vector<Step>(records_.size(), kNoStep);
}

void Op::transfer(Serializer& serializer) {
  struct Rest {
    Handoff* handoff;
    PartialRow partial;
    Arrival arrival;
    bool key_is_json;
    bool has_stamp;
  };
  serializer(key_hash, key_offset, value_offset, digest, row, value_size, record, ordinal, key_size, kind);
  const Rest rest = serializer.pass(Rest{handoff, partial, arrival, key_is_json, has_stamp});
  handoff = rest.handoff;
  partial = rest.partial;
  arrival = rest.arrival;
  key_is_json = rest.key_is_json;
  has_stamp = rest.has_stamp;
}

void DecodedChunk::clear() {
  logged_changes_.clear();
  op_count_ = 0;
  records_.clear();
  for (std::vector<Op>& ops : ops_) ops.clear();
  for (std::vector<TimeMark>& marks : time_marks_) marks.clear();
  std::ranges::fill(dropped_counts_, 0);
  keys_.clear();
  values_.clear();
  steps_.clear();
  faults_.clear();
  notices_.clear();
  origins_.clear();
  key_changes_.clear();
  handoffs_.clear();
  splits_transactions_ = false;
  kept_texts_.clear();
  text_before_fault_.clear();
  ignored_tables_.clear();
  input_.reset();
  on_applied_ = nullptr;
  records_to_skip_ = line_count_ = marker_count_ = input_bytes_ = row_bytes_ = ignored_count_ = 0;
}

}  // namespace keyfold
