#include "engine/steps/chunk_builder.h"

#include <fmt/core.h>

#include <algorithm>
#include <limits>
#include <stdexcept>

#include "engine/core/assert.h"
#include "engine/core/key_map.h"

namespace keyfold {
namespace {

// Gives the offset. A reused buffer's lines have left the cache, or are in another core's, so they are asked for ahead.
std::uint32_t append_to(ByteBuffer& buffer, std::string_view bytes, std::size_t lead_bytes) {
  const std::size_t offset = buffer.size();
  if (offset > std::numeric_limits<std::uint32_t>::max()) throw std::length_error("one record has 4 GiB of keys");
  buffer.append(bytes);
  const std::size_t end = std::min(buffer.size() + lead_bytes, buffer.capacity());
  for (std::size_t line = std::max(offset + lead_bytes, buffer.size()); line < end; line += 64)
    prefetch_line_to_write(buffer.data() + line);
  return static_cast<std::uint32_t>(offset);
}

}  // namespace

ChunkBuilder::ChunkBuilder(const Plan& plan, bool is_adopting, OrderWatch* order_watch)
    : shard_count_(plan.shard_count),
      takes_digests_(!plan.coalescing.is_on()),
      keeps_feed_rows_(plan.keeps_feed_rows),
      slice_(plan.slice),
      order_watch_(order_watch) {
  for (std::uint32_t table = 0; table < plan.tables.size(); ++table) {
    const bool is_feed = plan.is_plain_feed(table);
    const bool stops_at_large_rows = is_feed && !plan.tables[table].has_stamps() && !is_adopting &&
                                     !plan.coalescing.is_on() && !plan.skips_bad_input &&
                                     !plan.views[plan.view_of_feed(table)].make_encoder;
    tables_.push_back({plan.partition_count_of(table), is_feed,
                       stops_at_large_rows ? plan.views[plan.view_of_feed(table)].max_record_bytes
                                           : std::numeric_limits<std::size_t>::max(),
                       is_feed ? plan.body_of_feed(table) : kValuePart, plan.tables[table].dividing_counts,
                       plan.tables[table].needs_one_order(), plan.tables[table].name});
  }
}

void ChunkBuilder::start(std::unique_ptr<DecodedChunk> spare) {
  KEYFOLD_ASSERT(!spare || (spare->records().empty() && spare->op_count() == 0), "a spare chunk is cleared");
  chunk_ = std::move(spare);
  if (!chunk_) chunk_.reset(new DecodedChunk(tables_.size(), shard_count_));
}

void ChunkBuilder::set_source(std::uint32_t source, bool is_live) {
  source_ = source;
  set_ordered_by_source();
  if (is_live && watches_order()) set_partition(first_lane_of({}), 0, std::nullopt);
}

void ChunkBuilder::set_partition(std::uint64_t first_lane, std::int32_t partition,
                                 std::optional<std::string_view> record_key) {
  const std::uint64_t lane = first_lane + static_cast<std::uint64_t>(partition);
  writer_ = KeyWriter::of(lane, record_key ? first_lane + hash_of(*record_key) : lane);
}

void ChunkBuilder::cancel_record() {
  KEYFOLD_ASSERT(
      std::ranges::all_of(chunk_->ops_,
                          [this](const auto& ops) { return ops.empty() || ops.back().record < current_record(); }),
      "a cancelled record has no ops");
  chunk_->records_.pop_back();
}

void ChunkBuilder::reject_record(std::uint32_t line, std::string cause, std::string_view text,
                                 bool continues_previous) {
  KEYFOLD_ASSERT(!chunk_->records_.back().is_bad, "a record has at most one fault");
  chunk_->records_.back().is_bad = true;
  chunk_->faults_.push_back({current_record(), line, std::move(cause), std::string(text), continues_previous});
}

void ChunkBuilder::keep_record_text(std::string_view text) {
  chunk_->kept_texts_.resize(record_count());
  chunk_->kept_texts_.back() = {chunk_->values_.size(), text.size()};
  chunk_->values_.append(text);
}

void ChunkBuilder::add_notice(std::uint32_t line, NoticeKind kind, std::string_view text) {
  std::vector<DecodedChunk::Notice>& notices = chunk_->notices_;
  if (kind == NoticeKind::kWarnOnce) {
    constexpr std::size_t kLookBack = 16;  // Enough for the usual few texts, and never quadratic.
    for (DecodedChunk::Notice& notice : std::span(notices).last(std::min(notices.size(), kLookBack))) {
      if (notice.text == text) {
        ++notice.count;
        return;
      }
    }
  }
  notices.push_back({static_cast<std::uint32_t>(record_count()), line, kind, std::string(text), 1});
}

void ChunkBuilder::note_origin(std::uint32_t table, std::string_view origin) {
  std::vector<DecodedChunk::Origin>& origins = chunk_->origins_;
  const auto latest =
      std::find_if(origins.rbegin(), origins.rend(), [table](const auto& other) { return other.table == table; });
  if (latest == origins.rend() || latest->name != origin)
    origins.push_back({current_record(), table, std::string(origin)});
}

void ChunkBuilder::put_value(std::uint32_t table, const Key& key, std::string_view value) {
  KEYFOLD_ASSERT(is_plain_feed(table) && !keeps_feed_rows_, "only a plain feed takes values without rows");
  const Digest digest = takes_digests_ ? digest_of(value) : Digest{};
  Op& op = add_keyed_op(table, OpKind::kPut, key.bytes);
  op.key_is_json = key.is_json;
  op.digest = digest;
  op.value_offset = append_to(chunk_->values_, value, 1024);
  op.value_size = static_cast<std::uint32_t>(value.size());
}

void ChunkBuilder::put(std::uint32_t table, Row row) {
  KEYFOLD_ASSERT(!is_plain_feed(table) || keeps_feed_rows_, "a plain feed takes rows only to keep them");
  Op& op = add_keyed_op(table, OpKind::kPut, row.key().bytes);
  if (is_plain_feed(table) && takes_digests_) op.digest = digest_of(body_in_feed(table, row));
  op.key_is_json = row.key().is_json;
  chunk_->row_bytes_ += row.size_bytes();
  op.row = std::move(row);
}

void ChunkBuilder::erase(std::uint32_t table, std::string_view key) { add_keyed_op(table, OpKind::kErase, key); }

void ChunkBuilder::put(std::uint32_t table, Row row, const Placement& placement) {
  KEYFOLD_ASSERT(!is_plain_feed(table), "a plain feed takes no change log");
  Op& op = add_keyed_op(table, placement.partial ? OpKind::kPatch : OpKind::kPut, row.key().bytes);
  chunk_->row_bytes_ += row.size_bytes();
  op.row = std::move(row);
  op.arrival = placement.arrival;
  keep_old_row(op, placement.old_row);
  if (!placement.partial) return;
  op.partial = *placement.partial;
  op.handoff = placement.handoff;
  if (op.handoff == nullptr && !placement.follows_delete) return;
  const std::uint32_t shard = owner(table, chunk_->key_of(op), op.key_hash);
  if (op.handoff != nullptr) {
    op.handoff->receiver = shard;
  } else {
    const auto place = static_cast<std::uint32_t>(chunk_->ops_[chunk_->index_of(table, shard)].size() - 1);
    chunk_->key_changes_.push_back({current_record(), table, shard, place});
  }
}

void ChunkBuilder::erase(std::uint32_t table, std::string_view key, std::string_view old_row, Handoff* handoff) {
  Op& op = add_keyed_op(table, OpKind::kErase, key);
  op.handoff = handoff;
  keep_old_row(op, old_row);
}

void ChunkBuilder::erase_if_same(std::uint32_t table, std::string_view key, std::string_view fields, Handoff* handoff,
                                 bool expects_row) {
  Op& op = add_keyed_op(table, OpKind::kEraseIfSame, key);
  op.handoff = handoff;
  op.arrival = expects_row ? Arrival::kExpectsRow : Arrival::kReplaces;
  keep_old_row(op, fields);
}

void ChunkBuilder::erase_by_identity(std::uint32_t table, const Identity& identity, Handoff& handoff) {
  const std::uint32_t offset = append_to(chunk_->values_, identity.fields, 0);
  handoff.searches_left = shard_count_;
  for (std::uint32_t shard = 0; shard < shard_count_; ++shard) {
    Op& op = add_op(table, shard, OpKind::kEraseByIdentity);
    op.key_hash = identity.names_hash;
    op.digest = identity.digest;
    op.value_offset = offset;
    op.value_size = static_cast<std::uint32_t>(identity.fields.size());
    op.handoff = &handoff;
    if (stamp_ == nullptr) continue;
    op.key_offset = append_to(chunk_->keys_, {}, 0);
    add_stamp(table, op);
  }
}

void ChunkBuilder::add_stamp(std::uint32_t table, Op& op) {
  KEYFOLD_ASSERT(stamp_->version.size() <= kMaxVersionBytes, "decoders reject versions that are too long");
  op.has_stamp = true;
  stamp_->append_to(chunk_->keys_);
  mark_time(table, op);
}

void ChunkBuilder::mark_time(std::uint32_t table, const Op& op) {
  if (stamp_->time == kNoTime) return;
  std::vector<TimeMark>& marks = chunk_->time_marks_[table];
  if (marks.empty() || marks.back().record != op.record) {
    marks.push_back({stamp_->time, op.record, op.ordinal});
  } else {
    marks.back() = {std::max(marks.back().time, stamp_->time), op.record, op.ordinal};
  }
}

void ChunkBuilder::keep_old_row(Op& op, std::string_view old_row) {
  if (old_row.empty()) return;
  op.value_offset = append_to(chunk_->values_, old_row, 0);
  op.value_size = static_cast<std::uint32_t>(old_row.size());
}

std::uint32_t ChunkBuilder::owner(std::uint32_t table, std::string_view key, std::uint64_t hash) const {
  return owner_of(key, hash, tables_[table].partition_count, shard_count_);
}

Op& ChunkBuilder::add_op(std::uint32_t table, std::uint32_t shard, OpKind kind) {
  KEYFOLD_ASSERT(record_count() > 0, "an op belongs to a record");
  std::vector<Op>& ops = chunk_->ops_[chunk_->index_of(table, shard)];
  // Reused memory was last read by its shard's core.
  if (ops.size() + 4 < ops.capacity()) prefetch_line_to_write(ops.data() + ops.size() + 4);
  Op& op = ops.emplace_back();
  op.kind = kind;
  op.record = current_record();
  op.ordinal = chunk_->op_count_++;
  return op;
}

Op& ChunkBuilder::add_keyed_op(std::uint32_t table, OpKind kind, std::string_view key) {
  KEYFOLD_ASSERT(key.size() <= kMaxKeyBytes, "decoders reject keys that are too long");
  const std::uint64_t hash = hash_of(key);
  if (!slice_.is_whole()) [[unlikely]] {
    if (!is_in_slice(table, key)) return drop_op(table);
    if (watches_order() && tables_[table].needs_one_order) require_order(table, key, hash);
  }
  Op& op = add_op(table, owner(table, key, hash), kind);
  op.key_hash = hash;
  op.key_offset = append_to(chunk_->keys_, key, 256);
  op.key_size = static_cast<std::uint16_t>(key.size());
  if (stamp_ != nullptr) add_stamp(table, op);
  return op;
}

bool ChunkBuilder::is_in_slice(std::uint32_t table, std::string_view key) const {
  const std::vector<std::uint32_t>& counts = tables_[table].dividing_counts;
  return counts.empty() ||
         std::ranges::any_of(counts, [&](std::uint32_t count) { return slice_.owns(kafka_partition(key, count)); });
}

void ChunkBuilder::require_order(std::uint32_t table, std::string_view key, std::uint64_t hash) {
  if (order_watch_->note(hash + table, writer_)) return;
  throw std::runtime_error(fmt::format(
      "key {} of table {} is changed from two partitions, topics or live sources. Those have no order between them, so "
      "slices could disagree on its last change. Set newest_by on the table, or use one slice",
      key.substr(0, 200), tables_[table].name));
}

// Its time still counts, so that rows expire as they would on one machine.
Op& ChunkBuilder::drop_op(std::uint32_t table) {
  dropped_op_.record = current_record();
  dropped_op_.ordinal = chunk_->op_count_++;
  ++chunk_->dropped_counts_[table];
  if (stamp_ != nullptr) mark_time(table, dropped_op_);
  return dropped_op_;
}

void ChunkBuilder::broadcast(std::uint32_t table, OpKind kind) {
  for (std::uint32_t shard = 0; shard < shard_count_; ++shard) add_op(table, shard, kind);
}

}  // namespace keyfold
