// A decoder's way of saying what a chunk's records do. It sends each op to the shard that owns its key, and drops
// those of other slices.
//
// Owned by one worker, and used for one chunk after another.
#pragma once

#include <cstdint>
#include <memory>
#include <optional>
#include <string>
#include <vector>

#include "engine/plan.h"
#include "engine/steps/decoded_chunk.h"
#include "engine/steps/order_watch.h"

namespace keyfold {

// What a change log says about a new row.
struct Placement {
  Arrival arrival = Arrival::kReplaces;
  std::string_view old_row{};  // Under the same key.
  std::optional<PartialRow> partial{};
  // A partial row is completed from the row that an earlier erase hands off, or that the record before deleted.
  Handoff* handoff = nullptr;
  bool follows_delete = false;
};

// An old row's values for some columns that are not its key.
struct Identity {
  std::string_view fields;
  std::uint64_t names_hash;
  Digest digest;  // As RowPatcher::identify() gives it.
};

class ChunkBuilder {
 public:
  // While it lives, each put and erase carries the stamp, which may be null.
  class Stamping {
   public:
    Stamping(ChunkBuilder& builder, const Stamp* stamp) : builder_(builder) { builder.stamp_ = stamp; }
    Stamping(const Stamping&) = delete;
    Stamping& operator=(const Stamping&) = delete;
    ~Stamping() { builder_.stamp_ = nullptr; }

   private:
    ChunkBuilder& builder_;
  };

  // While adopting, no row is sure to be sent. The workers of a slice share one `order_watch`.
  explicit ChunkBuilder(const Plan& plan, bool is_adopting = false, OrderWatch* order_watch = nullptr);

  // Everything else comes between these two. `spare` is a cleared chunk whose memory can be used again.
  void start(std::unique_ptr<DecodedChunk> spare = nullptr);
  [[nodiscard]] std::unique_ptr<DecodedChunk> finish() { return std::move(chunk_); }
  // What has been built so far.
  [[nodiscard]] const DecodedChunk& chunk() const { return *chunk_; }
  void clear() { chunk_->clear(); }

  // These say where the next ops come from. A live source is one lane, unless it tells of its partitions.
  void set_source(std::uint32_t source, bool is_live);
  [[nodiscard]] bool watches_order() const { return order_watch_ != nullptr; }
  [[nodiscard]] std::uint64_t first_lane_of(std::string_view topic) { return order_watch_->first_lane(source_, topic); }
  void set_partition(std::uint64_t first_lane, std::int32_t partition, std::optional<std::string_view> record_key);
  void set_ordered_by_source() { writer_ = {}; }

  // Everything up to the next call belongs to this record.
  void begin_record(std::uint32_t line) { chunk_->records_.push_back({.line = line}); }
  [[nodiscard]] std::size_t record_count() const { return chunk_->records_.size(); }
  [[nodiscard]] std::uint32_t record_line() const { return chunk_->records_.back().line; }
  void link_record(Link link, std::uint64_t tag = 0) {
    chunk_->records_.back().link = link;
    chunk_->records_.back().tag = tag;
  }
  [[nodiscard]] std::uint64_t record_tag() const { return chunk_->records_.back().tag; }
  // Takes back the current record, which has no ops: it is not a step.
  void cancel_record();
  // Voids the current record's ops.
  void reject_record(std::uint32_t line, std::string cause, std::string_view text, bool continues_previous = false);
  // Keeps the current record's text, to be reported if another record spoils its step.
  void keep_record_text(std::string_view text);
  void add_notice(std::uint32_t line, NoticeKind kind, std::string_view text);
  // Says which database table the current record comes from. Two origins for one table end the run.
  void note_origin(std::uint32_t table, std::string_view origin);
  // The current record has a row of a table that the plan lacks.
  void note_ignored(std::string_view table) {
    ++chunk_->ignored_count_;
    if (!chunk_->ignored_tables_.contains(table)) chunk_->ignored_tables_.emplace(table);
  }
  // The current record is dropped if its source has had this change before.
  void note_logged_change(LoggedChange change) {
    change.record = current_record();
    chunk_->logged_changes_.push_back(change);
  }

  [[nodiscard]] bool is_plain_feed(std::uint32_t table) const { return tables_[table].is_plain_feed; }
  [[nodiscard]] bool keeps_feed_rows() const { return keeps_feed_rows_; }
  // What a plain feed sends of a row that it keeps.
  [[nodiscard]] std::string_view body_in_feed(std::uint32_t table, const Row& row) const {
    return row.part(tables_[table].feed_body);
  }
  // For key and value. It is lower than the maximum only where a row is sure to be sent as it is. One that is too large
  // can then be rejected with its line, and the run stops exactly there.
  [[nodiscard]] std::size_t max_row_bytes(std::uint32_t table) const { return tables_[table].max_row_bytes; }

  // For plain feeds that keep no rows. No value means a hidden row.
  void put_value(std::uint32_t table, const Key& key, std::string_view value);
  void put(std::uint32_t table, Row row);
  void erase(std::uint32_t table, std::string_view key);

  // These five are for change logs. A handoff lasts as long as the chunk.
  [[nodiscard]] Handoff& new_handoff() { return chunk_->handoffs_.emplace_back(); }
  void put(std::uint32_t table, Row row, const Placement& placement);
  void erase(std::uint32_t table, std::string_view key, std::string_view old_row, Handoff* handoff);
  void erase_if_same(std::uint32_t table, std::string_view key, std::string_view fields, Handoff* handoff,
                     bool expects_row);
  void erase_by_identity(std::uint32_t table, const Identity& identity, Handoff& handoff);

  // Whatever the source holds in the table and does not put between these two is erased.
  void begin_reset(std::uint32_t table) { broadcast(table, OpKind::kBeginReset); }
  void end_reset(std::uint32_t table) { broadcast(table, OpKind::kEndReset); }

  // The rest are about the chunk as a whole.
  void set_input(std::shared_ptr<Input> input) { chunk_->input_ = std::move(input); }
  void set_on_applied(OnApplied on_applied) { chunk_->on_applied_ = std::move(on_applied); }
  // Its steps are parts of the transactions that their tags name.
  void set_splits_transactions() { chunk_->splits_transactions_ = true; }
  // From this chunk on, because an earlier run applied them.
  void set_records_to_skip(std::uint64_t count) { chunk_->records_to_skip_ = count; }
  // The input's lines before the first fault's, for the OnApplied.
  void set_text_before_fault(std::string_view text) { chunk_->text_before_fault_ = text; }
  void count_lines(std::uint64_t count) { chunk_->line_count_ += count; }
  void count_input_bytes(std::uint64_t count) { chunk_->input_bytes_ += count; }
  // The current record only shapes steps, and is not counted as read.
  void count_marker() { ++chunk_->marker_count_; }

 private:
  struct TableRoute {
    std::uint32_t partition_count;
    bool is_plain_feed;
    std::size_t max_row_bytes;
    PartIndex feed_body;
    std::vector<std::uint32_t> dividing_counts;
    bool needs_one_order;  // Since several slices may use a key's row.
    std::string name;
  };

  [[nodiscard]] std::uint32_t current_record() const { return static_cast<std::uint32_t>(record_count() - 1); }
  [[nodiscard]] std::uint32_t owner(std::uint32_t table, std::string_view key, std::uint64_t hash) const;
  Op& add_op(std::uint32_t table, std::uint32_t shard, OpKind kind);
  Op& add_keyed_op(std::uint32_t table, OpKind kind, std::string_view key);
  [[nodiscard]] bool is_in_slice(std::uint32_t table, std::string_view key) const;
  void require_order(std::uint32_t table, std::string_view key, std::uint64_t hash);
  Op& drop_op(std::uint32_t table);
  void add_stamp(std::uint32_t table, Op& op);
  void mark_time(std::uint32_t table, const Op& op);
  void keep_old_row(Op& op, std::string_view old_row);
  void broadcast(std::uint32_t table, OpKind kind);

  std::uint32_t shard_count_;
  bool takes_digests_;
  bool keeps_feed_rows_;
  Slice slice_;
  OrderWatch* order_watch_;
  std::uint32_t source_ = 0;
  KeyWriter writer_;
  std::vector<TableRoute> tables_;
  Op dropped_op_;
  std::unique_ptr<DecodedChunk> chunk_;
  const Stamp* stamp_ = nullptr;
};

}  // namespace keyfold
