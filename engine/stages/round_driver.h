// The loop shared by the stages that are fed rounds: apply a step's ops to a table, then close the step.
//
// Owned by one worker. It can pause before any op and inside any long task, and goes on there in its next turn.
// If the table has versions or expiry, a StampStore judges each op first, and rows expire between records.
//
// The Table that run() is given has a RowStore `rows_`, and these. Each bool is false to be called again later.
//   bool write(Op&, const DecodedChunk&)        a put or patch
//   bool erase(const Op&, const DecodedChunk&)  any kind of erase; it calls admits(), then release()
//   void remove(Ref)                            the key has lost its last holder
//   void erase_unheld(Ref, key)                 an erase of a key that nobody held; the Ref may be kNone
//   bool execute(const Round&, WorkBudget&)  its command
//   bool close_step(WorkBudget&)
//   void prefetch(LookAhead<Op>, chunk), update_stats()
#pragma once

#include <deque>
#include <memory>
#include <span>

#include "engine/core/key_map.h"
#include "engine/stages/outbox.h"
#include "engine/stages/stage.h"
#include "engine/stages/stamp_store.h"

namespace keyfold {

class RoundDriver {
 public:
  RoundDriver(const ShardContext& context, std::uint32_t table, Outbox& outbox)
      : context_(context), table_(table), stats_(context.stats.tables[table]), outbox_(outbox) {
    if (context.run.plan.tables[table].has_stamps()) stamps_ = std::make_unique<StampStore>(context, table);
  }

  void accept(std::shared_ptr<Round> round) { rounds_.push_back(std::move(round)); }
  void rewind() { closed_upstream_ = kNoStep; }
  [[nodiscard]] bool has_rounds() const { return !rounds_.empty(); }
  [[nodiscard]] std::string describe_wait() const;
  // Null unless the table has versions or expiry.
  [[nodiscard]] StampStore* stamps() const { return stamps_.get(); }
  [[nodiscard]] bool has_versions() const { return stamps_ && stamps_->has_versions(); }
  // A table asks this before it erases a key.
  [[nodiscard]] bool admits(const Op& op, const DecodedChunk& chunk, std::string_view key, std::uint64_t hash) {
    return !stamps_ || stamps_->admit(op, chunk, key, hash);
  }

  // These four are about the op being applied.
  [[nodiscard]] std::uint32_t source() const { return rounds_.front()->source; }
  [[nodiscard]] Step step() const { return step_; }
  [[nodiscard]] std::uint64_t ordinal() const { return ordinal_; }
  // Such a step outlives the chunk that its ops came in.
  [[nodiscard]] bool is_step_left_open() const { return step_ > closed_upstream_; }

  // Works on the first round.
  template <class Table>
  [[nodiscard]] Turn run(Table& table) {
    if (rounds_.empty() || outbox_.is_congested()) return Turn::kIdle;
    const Round& round = *rounds_.front();
    KEYFOLD_ASSERT(round.closed_step >= closed_upstream_, "rounds come in step order");
    closed_upstream_ = round.closed_step;
    table.rows_.select_source(round.source);

    WorkBudget budget = context_.turn_budget();
    if (!apply(table, round, budget)) return pause(budget);
    outbox_.flush(round.closed_step);
    table.update_stats();
    if (stamps_) stamps_->add_to_stats();
    next_segment_ = 0;
    is_command_done_ = false;
    const bool was_paced = round.is_paced;
    rounds_.pop_front();
    if (was_paced) context_.run.exchange.wake(kSequencerShard);
    return Turn::kWorked;
  }

  // Ends the source's hold on a key, whose Ref may be kNone. Versions are the table's, so with them a delete is too.
  template <class Table>
  void release(Table& table, Arena::Ref ref, std::string_view key) {
    auto& rows = table.rows_;
    if (has_versions() && ref != Arena::kNone && rows.is_held(ref)) {
      rows.release_for_all(ref);
      remove(table, ref);
    } else if (ref != Arena::kNone && rows.is_held_by_source(ref)) {
      if (rows.release(ref)) remove(table, ref);
    } else if (ref == Arena::kNone || !rows.is_held(ref)) {
      table.erase_unheld(ref, key);
    } else {
      stats_.unchanged.add();
    }
  }

 private:
  using Ref = Arena::Ref;

  [[nodiscard]] Turn pause(const WorkBudget& budget);

  template <class Table>
  void remove(Table& table, Ref ref) {
    if (stamps_) stamps_->note_removed(table.rows_.keys().key(ref));
    table.remove(ref);
  }

  // These are false if they had to pause.
  template <class Table>
  bool apply(Table& table, const Round& round, WorkBudget& budget) {
    for (; next_segment_ < round.segments.size(); ++next_segment_, next_op_ = next_mark_ = 0) {
      const Segment& segment = round.segments[next_segment_];
      prefetch_segments(std::span(round.segments).subspan(next_segment_));
      if (!(stamps_ ? apply_stamped(table, segment, budget) : apply(table, segment, budget))) return false;
      // A long step holds its chunks to the end. This lets its rows' entries reuse most of their memory.
      if (round.has_long_step && segment.end_record == segment.chunk->records().size())
        segment.chunk->free_ops(table_, context_.shard);
    }
    if (round.command != Round::Command::kNone && !is_command_done_) {
      if (!enter_step(table, round.command_step, budget) || !table.execute(round, budget)) return false;
      is_command_done_ = true;
    }
    return step_ > round.closed_step || enter_step(table, kNoStep, budget);
  }

  template <class Table>
  bool apply(Table& table, const Segment& segment, WorkBudget& budget) {
    const DecodedChunk& chunk = *segment.chunk;
    const std::span<Op> ops = segment.chunk->own_ops(table_, context_.shard, segment.first_record, segment.end_record);
    for (; next_op_ < ops.size(); ++next_op_) {
      if (LookAhead<Op>::is_due(next_op_)) prefetch(table, chunk, {ops, next_op_});
      Op& op = ops[next_op_];
      const Step step = chunk.step_of(op);
      if (step == kNoStep) continue;
      ordinal_ = segment.first_ordinal + op.ordinal;
      if (!enter_step(table, step, budget) || budget.is_spent() || outbox_.is_full()) return false;
      if (!apply(table, op, chunk, budget)) return false;
      budget.spend();
    }
    return true;
  }

  template <class Table>
  bool apply_stamped(Table& table, const Segment& segment, WorkBudget& budget) {
    const DecodedChunk& chunk = *segment.chunk;
    const std::span<Op> ops = segment.chunk->own_ops(table_, context_.shard, segment.first_record, segment.end_record);
    const std::span<const TimeMark> marks = chunk.time_marks(table_, segment.first_record, segment.end_record);
    for (; next_op_ < ops.size(); ++next_op_) {
      if (LookAhead<Op>::is_due(next_op_)) {
        prefetch(table, chunk, {ops, next_op_});
        stamps_->prefetch({ops, next_op_});
      }
      Op& op = ops[next_op_];
      const Step step = chunk.step_of(op);
      if (step == kNoStep) continue;
      if (!pass_time(table, segment, marks, op.record, budget)) return false;
      ordinal_ = segment.first_ordinal + op.ordinal;
      if (!enter_step(table, step, budget) || budget.is_spent() || outbox_.is_full()) return false;
      const bool is_put = op.kind == OpKind::kPut || op.kind == OpKind::kPatch;
      const bool is_refused = is_put && !stamps_->admit(op, chunk, chunk.key_of(op), op.key_hash);
      if (!is_refused && !apply(table, op, chunk, budget)) return false;
      if (is_refused || (!is_put && chunk.stamp_of(op).is_of_row)) {
        // The source still lists the key, so its reset must not take it for vanished.
        const Ref ref = table.rows_.find(chunk.key_of(op), op.key_hash);
        if (ref != Arena::kNone && (is_refused ? table.rows_.is_held(ref) : table.rows_.is_held_by_source(ref)))
          table.rows_.hold(ref);
      }
      budget.spend();
    }
    return pass_time(table, segment, marks, segment.end_record, budget);
  }

  // Follows the table's time through the records before `end_record`, whichever shards their ops went to.
  template <class Table>
  bool pass_time(Table& table, const Segment& segment, std::span<const TimeMark> marks, std::uint32_t end_record,
                 WorkBudget& budget) {
    for (; next_mark_ < marks.size() && marks[next_mark_].record < end_record; ++next_mark_) {
      const TimeMark& mark = marks[next_mark_];
      prefetch_line(&marks[std::min(next_mark_ + 32, marks.size() - 1)]);
      const Step step = segment.chunk->step_of(mark);
      if (mark.time < stamps_->now() || step == kNoStep) continue;
      stamps_->advance_to(mark.time);
      if (!stamps_->has_due()) continue;
      ordinal_ = std::max(ordinal_, segment.first_ordinal + mark.ordinal);
      if (!enter_step(table, step, budget) || !expire(table, budget)) return false;
    }
    return true;
  }

  template <class Table>
  bool expire(Table& table, WorkBudget& budget) {
    auto& rows = table.rows_;
    for (; stamps_->has_due(); budget.spend()) {
      if (budget.is_spent() || outbox_.is_full()) return false;
      const Ref due = stamps_->take_due();
      if (due == Arena::kNone) continue;
      stamps_->prefetch_upcoming(rows.keys());
      const Ref ref = rows.find(stamps_->key(due), hash_of(stamps_->key(due)));
      stamps_->forget(due);
      if (ref == Arena::kNone || !rows.is_held(ref)) continue;
      rows.release_for_all(ref);
      table.remove(ref);
      stats_.expired.add();
    }
    return true;
  }

  template <class Table>
  bool apply(Table& table, Op& op, const DecodedChunk& chunk, WorkBudget& budget) {
    switch (op.kind) {
      case OpKind::kPut:
      case OpKind::kPatch:
        waits_for_handoff_ = !table.write(op, chunk);
        if (waits_for_handoff_) return false;
        stats_.writes.add();
        break;
      case OpKind::kErase:
      case OpKind::kEraseIfSame:
      case OpKind::kEraseByIdentity:
        waits_for_handoff_ = !table.erase(op, chunk);
        return !waits_for_handoff_;
      case OpKind::kBeginReset:
        table.rows_.begin_reset();
        break;
      case OpKind::kEndReset:
        return table.rows_.end_reset(budget, [&](Ref ref) { remove(table, ref); });
    }
    return true;
  }

  // Closes the open step, unless it is this one.
  template <class Table>
  bool enter_step(Table& table, Step step, WorkBudget& budget) {
    if (step == step_) return true;
    KEYFOLD_ASSERT(step == kNoStep || step > std::max(step_, outbox_.closed_step()), "a closed step gets no more ops");
    KEYFOLD_ASSERT(step_ <= closed_upstream_, "a table closes a step only after the sequencer has");
    if (step_ != kNoStep && !table.close_step(budget)) return false;
    step_ = step;
    return true;
  }

  // With many shards, a segment has too few of our ops for them to be fetched from one another.
  void prefetch_segments(std::span<const Segment> upcoming) const {
    if (upcoming.size() > 2) upcoming[2].chunk->prefetch_op_list(table_, context_.shard);
    if (upcoming.size() > 1) upcoming[1].chunk->prefetch_first_ops(table_, context_.shard);
  }

  // Three dependent cache misses per op, each started while earlier ops are applied.
  template <class Table>
  static void prefetch(const Table& table, const DecodedChunk& chunk, LookAhead<Op> ahead) {
    const auto& keys = table.rows_.keys();
    ahead.by(4, [](const Op& op) { prefetch_line(&op); });
    ahead.by(3, [&](const Op& op) {
      keys.prefetch_slot(op.key_hash);
      prefetch_line(chunk.key_of(op).data());
    });
    ahead.by(2, [&](const Op& op) { keys.prefetch_record(op.key_hash); });
    if (keys.has_uncached()) [[unlikely]]
      ahead.by(kStoreLead, [&](const Op& op) { keys.prefetch_stored(chunk.key_of(op), op.key_hash); });
    table.prefetch(ahead, chunk);
  }

  const ShardContext& context_;
  const std::uint32_t table_;
  TableStats& stats_;
  Outbox& outbox_;
  std::unique_ptr<StampStore> stamps_;
  std::deque<std::shared_ptr<Round>> rounds_;
  Step closed_upstream_ = kNoStep;
  Step step_ = kNoStep;  // The open one.
  std::uint64_t ordinal_ = 0;

  // Where the first round goes on.
  std::size_t next_segment_ = 0;
  std::size_t next_op_ = 0;
  std::size_t next_mark_ = 0;
  bool is_command_done_ = false;
  bool waits_for_handoff_ = false;
};

// What a shard needs of either kind of table.
class RoundStage : public Stage {
 public:
  void accept(std::shared_ptr<Round> round) { driver_.accept(std::move(round)); }
  [[nodiscard]] Step closed_step() const final { return outbox_.closed_step(); }
  [[nodiscard]] bool has_pending_work() const final { return driver_.has_rounds(); }
  [[nodiscard]] std::string describe_wait() const final { return driver_.describe_wait(); }
  [[nodiscard]] StampStore* stamps() const { return driver_.stamps(); }

  void rewind() final {
    outbox_.rewind();
    driver_.rewind();
  }
  void save(Save& save) final {
    save_rows(save);
    if (stamps() != nullptr) stamps()->save(save);
  }
  void spill() final {
    spill_rows();
    if (stamps() != nullptr) stamps()->spill();
    publish_stats();
  }
  void transfer(Serializer& serializer) final {
    transfer_rows(serializer);
    if (stamps() != nullptr) serializer(*stamps());
    publish_stats();
  }

 protected:
  using Ref = Arena::Ref;

  virtual void save_rows(Save& save) = 0;
  virtual void spill_rows() = 0;
  virtual void transfer_rows(Serializer& serializer) = 0;
  virtual void update_stats() = 0;

  RoundStage(const ShardContext& context, std::uint32_t table) : outbox_(context), driver_(context, table, outbox_) {}

  Outbox outbox_;
  RoundDriver driver_;

 private:
  void publish_stats() {
    update_stats();
    if (stamps() != nullptr) stamps()->add_to_stats();
  }
};

}  // namespace keyfold
