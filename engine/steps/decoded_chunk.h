// A chunk after decoding: its records, and what each does to the tables, sorted by owning shard.
//
// It has one user at a time. A ChunkBuilder fills it, and nothing can be added after that. The sequencer then numbers
// its records' steps. Last, all shards read it at once, and each consumes its own ops. It refers to no input bytes, so
// a step may hold it for any time.
#pragma once

#include <array>
#include <cstdint>
#include <deque>
#include <functional>
#include <memory>
#include <ranges>
#include <set>
#include <span>
#include <string>
#include <vector>

#include "engine/core/byte_buffer.h"
#include "engine/observer.h"
#include "engine/steps/log_position.h"
#include "engine/steps/op.h"
#include "engine/steps/stamp.h"

namespace keyfold {

// Steps count from 1.
using Step = std::uint64_t;
inline constexpr Step kNoStep = 0;

// How a record relates to its neighbours. A decoder sees one chunk, so it cannot tell by itself.
enum class Link : std::uint8_t {
  kAlone,      // A step of its own, unless it stands between kBegin and kCommit.
  kSkippable,  // Between kBegin and kCommit, a record that can be skipped without the rest: a snapshot's row.
  kTagged,     // One step with the consecutive records of the same tag.
  kBegin,
  kCommit,
  kRollback,    // Discards the open step.
  kUnreadable,  // Of no known step, so part of the one that surrounds it. If it is bad, it spoils that.
  kBreak,       // Input was lost here: it spoils the open step.
};

struct InputRecord {
  std::uint64_t tag = 0;   // Tells its transaction from others; 0 if it has none.
  std::uint32_t line = 0;  // From 0, within the chunk.
  Link link = Link::kAlone;
  bool is_bad = false;
};

// One file or connection. Its chunks share it, so that the sequencer can count its lines.
struct Input {
  std::string name;
  std::uint64_t next_line = 1;
  std::function<Place(std::uint32_t)> locate{};  // By line, for a chunk whose records come from several places.
};

class Serializer;
class DecodedChunk;

// Called by the sequencer, in input order, when the chunk's first so many records are applied or skipped for good. It
// may come twice, if the rest belong to a step that was still open.
using OnApplied = std::function<void(const DecodedChunk&, std::uint32_t)>;

class DecodedChunk {
 public:
  struct Fault {
    std::uint32_t record;
    std::uint32_t line;
    std::string cause;
    std::string text;
    bool continues_previous;
  };
  struct Notice {
    std::uint32_t record;  // The next one.
    std::uint32_t line;
    NoticeKind kind;
    std::string text;
    std::uint64_t count;
  };
  // From this record on, the table's rows come from the database table of this full name.
  struct Origin {
    std::uint32_t record;
    std::uint32_t table;
    std::string name;
  };
  // A partial row that needs the row that the record before it deleted.
  struct KeyChange {
    std::uint32_t record;
    std::uint32_t table;
    std::uint32_t shard;
    std::uint32_t op;  // Among that shard's.
  };

  [[nodiscard]] std::span<const InputRecord> records() const { return records_; }
  // These five are in record order.
  [[nodiscard]] std::span<const Fault> faults() const { return faults_; }
  [[nodiscard]] std::span<const Notice> notices() const { return notices_; }
  [[nodiscard]] std::span<const Origin> origins() const { return origins_; }
  [[nodiscard]] std::span<const KeyChange> key_changes() const { return key_changes_; }
  [[nodiscard]] std::span<const LoggedChange> logged_changes() const { return logged_changes_; }
  [[nodiscard]] bool has_only_ops() const {
    return faults_.empty() && notices_.empty() && origins_.empty() && key_changes_.empty() && logged_changes_.empty();
  }

  // What records [first_record, end_record) do to one shard of a table.
  [[nodiscard]] std::span<const Op> ops(std::uint32_t table, std::uint32_t shard, std::uint32_t first_record,
                                        std::uint32_t end_record) const;
  // The second needs what the first fetches.
  void prefetch_op_list(std::uint32_t table, std::uint32_t shard) const {
    prefetch_line(&ops_[index_of(table, shard)]);
  }
  void prefetch_first_ops(std::uint32_t table, std::uint32_t shard) const {
    for (const Op& op : ops_[index_of(table, shard)] | std::views::take(16)) prefetch_line(&op);
  }
  [[nodiscard]] std::string_view key_of(const Op& op) const { return keys_.view(op.key_offset, op.key_size); }
  [[nodiscard]] std::string_view value_of(const Op& op) const { return values_.view(op.value_offset, op.value_size); }
  [[nodiscard]] Stamp stamp_of(const Op& op) const {
    return op.has_stamp ? Stamp::at(key_of(op).data() + op.key_size) : Stamp{};
  }
  [[nodiscard]] std::span<const TimeMark> time_marks(std::uint32_t table, std::uint32_t first_record,
                                                     std::uint32_t end_record) const;
  // kNoStep for a record that is not applied.
  [[nodiscard]] Step step_of(const TimeMark& mark) const { return steps_[mark.record]; }
  [[nodiscard]] Step step_of(const Op& op) const { return steps_[op.record]; }
  // These two count those that were dropped for being another slice's.
  [[nodiscard]] bool has_ops(std::uint32_t table) const;
  [[nodiscard]] std::uint32_t op_count() const { return op_count_; }
  [[nodiscard]] std::uint32_t dropped_count(std::uint32_t table) const { return dropped_counts_[table]; }

  // See ChunkBuilder for these.
  [[nodiscard]] std::string_view kept_text(std::uint32_t record) const;
  [[nodiscard]] std::string_view text_before_fault() const { return text_before_fault_; }
  [[nodiscard]] std::uint64_t records_to_skip() const { return records_to_skip_; }
  [[nodiscard]] const std::set<std::string, std::less<>>& ignored_tables() const { return ignored_tables_; }
  [[nodiscard]] std::uint64_t ignored_count() const { return ignored_count_; }
  [[nodiscard]] bool splits_transactions() const { return splits_transactions_; }
  [[nodiscard]] std::uint64_t line_count() const { return line_count_; }
  [[nodiscard]] std::uint64_t marker_count() const { return marker_count_; }
  [[nodiscard]] std::uint64_t input_bytes() const { return input_bytes_; }

  [[nodiscard]] Place place_of(std::uint32_t line) const {
    return input_->locate ? input_->locate(line) : Place{input_->name, first_line_ + line};
  }
  [[nodiscard]] std::size_t size_bytes() const {
    return keys_.capacity() + values_.capacity() + (op_count_ * sizeof(Op));
  }
  [[nodiscard]] std::size_t row_bytes() const { return row_bytes_; }

  // Only the sequencer calls these. The first comes first, when the chunk's turn in its input has come.
  void begin_sequencing();
  [[nodiscard]] std::span<Step> steps_to_number() { return steps_; }
  void tag_record(std::uint32_t record, std::uint64_t tag) { records_[record].tag = tag; }
  // Where the record will leave the row that it deletes. Null unless a delete is all that it does to the table.
  [[nodiscard]] Handoff* handoff_of_delete(std::uint32_t table, std::uint32_t record);
  void link(const KeyChange& change, Handoff& handoff);
  // For a record that is not applied, although a later one of its step may wait for it.
  void release_handoffs(std::uint32_t record);
  void report_applied(std::uint32_t record_count) const {
    if (on_applied_) on_applied_(*this, record_count);
  }
  void never_report_applied() { on_applied_ = nullptr; }
  // Writing frees its records and ops, which reading brings back. Its faults and handoffs stay where they are.
  void transfer(Serializer& serializer);

  // Only the shard that owns the ops calls these. It may move their rows out.
  [[nodiscard]] std::span<Op> own_ops(std::uint32_t table, std::uint32_t shard, std::uint32_t first_record,
                                      std::uint32_t end_record);
  void free_ops(std::uint32_t table, std::uint32_t shard) { ops_[index_of(table, shard)] = std::vector<Op>(); }

  // By its last user. The memory is kept, for a ChunkBuilder to fill again.
  void clear();

 private:
  friend class ChunkBuilder;

  DecodedChunk(std::size_t table_count, std::uint32_t shard_count)
      : shard_count_(shard_count),
        ops_(table_count * shard_count),
        time_marks_(table_count),
        dropped_counts_(table_count) {}
  [[nodiscard]] std::size_t index_of(std::uint32_t table, std::uint32_t shard) const {
    return (table * shard_count_) + shard;
  }

  std::uint32_t shard_count_;
  std::uint32_t op_count_ = 0;
  std::vector<InputRecord> records_;
  std::vector<std::vector<Op>> ops_;  // By table, then shard.
  ByteBuffer keys_;                   // Apart from the values, so that other cores fetch few lines.
  ByteBuffer values_;
  std::vector<Step> steps_;                        // By record.
  std::vector<std::vector<TimeMark>> time_marks_;  // These two by table.
  std::vector<std::uint32_t> dropped_counts_;

  std::vector<Fault> faults_;
  std::vector<Notice> notices_;
  std::vector<Origin> origins_;
  std::vector<KeyChange> key_changes_;
  std::vector<LoggedChange> logged_changes_;
  std::deque<Handoff> handoffs_;
  std::vector<std::array<std::size_t, 2>> kept_texts_;  // By record: offset and size in `values_`.
  std::string text_before_fault_;
  std::set<std::string, std::less<>> ignored_tables_;
  std::uint64_t ignored_count_ = 0;

  std::shared_ptr<Input> input_;
  OnApplied on_applied_;
  bool splits_transactions_ = false;
  std::uint64_t records_to_skip_ = 0;
  std::uint64_t first_line_ = 1;
  std::uint64_t line_count_ = 0;
  std::uint64_t marker_count_ = 0;
  std::uint64_t input_bytes_ = 0;
  std::size_t row_bytes_ = 0;
};

}  // namespace keyfold
