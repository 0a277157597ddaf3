// The loop shared by the stages that are fed rounds: apply a step's ops to a table, then close the step.
//
// Owned by one worker. It can pause before any op and inside any long task, and goes on there in its next turn.
//
// The Table that run() is given has a RowStore `rows_`, and these. Each bool is false to be called again later.
//   bool write(Op&, const DecodedChunk&)        a put or patch
//   bool erase(const Op&, const DecodedChunk&)  any kind of erase; it calls release()
//   void remove(Ref)                            the key has lost its last holder
//   void erase_unheld(Ref, key)                 an erase of a key that nobody held; the Ref may be kNone
//   bool execute(Round::Command, WorkBudget&)
//   bool close_step(WorkBudget&)
//   void prefetch(upcoming ops, chunk), update_stats()
#pragma once

#include <deque>
#include <memory>
#include <span>

#include "engine/core/key_map.h"
#include "engine/stages/outbox.h"
#include "engine/stages/stage.h"

namespace keyfold {

class RoundDriver {
 public:
  RoundDriver(const ShardContext& context, std::uint32_t table, Outbox& outbox)
      : context_(context), table_(table), stats_(context.stats.tables[table]), outbox_(outbox) {}

  void accept(std::shared_ptr<Round> round) { rounds_.push_back(std::move(round)); }
  [[nodiscard]] bool has_rounds() const { return !rounds_.empty(); }
  [[nodiscard]] std::string describe_wait() const;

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

    WorkBudget budget(context_.run.turn_budget);
    if (!apply(table, round, budget)) return pause(budget);
    outbox_.flush(round.closed_step);
    table.update_stats();
    next_segment_ = 0;
    is_command_done_ = false;
    rounds_.pop_front();
    return Turn::kWorked;
  }

  // Ends the source's hold on a key, whose Ref may be kNone.
  template <class Table>
  void release(Table& table, Arena::Ref ref, std::string_view key) {
    auto& rows = table.rows_;
    if (ref != Arena::kNone && rows.is_held_by_source(ref)) {
      if (rows.release(ref)) table.remove(ref);
    } else if (ref == Arena::kNone || !rows.is_held(ref)) {
      table.erase_unheld(ref, key);
    } else {
      stats_.unchanged.add();
    }
  }

 private:
  using Ref = Arena::Ref;
  static constexpr std::size_t kManySegments = 8;

  [[nodiscard]] Turn pause(const WorkBudget& budget);

  // These are false if they had to pause.
  template <class Table>
  bool apply(Table& table, const Round& round, WorkBudget& budget) {
    for (; next_segment_ < round.segments.size(); ++next_segment_, next_op_ = 0) {
      const Segment& segment = round.segments[next_segment_];
      if (!apply(table, segment, budget)) return false;
      // A long step holds its chunks to the end. This lets its rows' entries reuse most of their memory.
      if (round.segments.size() > kManySegments && segment.end_record == segment.chunk->records().size())
        segment.chunk->free_ops(table_, context_.shard);
    }
    if (round.command != Round::Command::kNone && !is_command_done_) {
      if (!enter_step(table, round.command_step, budget) || !table.execute(round.command, budget)) return false;
      is_command_done_ = true;
    }
    return step_ > round.closed_step || enter_step(table, kNoStep, budget);
  }

  template <class Table>
  bool apply(Table& table, const Segment& segment, WorkBudget& budget) {
    const DecodedChunk& chunk = *segment.chunk;
    const std::span<Op> ops = segment.chunk->own_ops(table_, context_.shard, segment.first_record, segment.end_record);
    for (; next_op_ < ops.size(); ++next_op_) {
      prefetch(table, chunk, ops.subspan(next_op_));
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
        return table.rows_.end_reset(budget, [&table](Ref ref) { table.remove(ref); });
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

  // Three dependent cache misses per op, each started while earlier ops are applied.
  template <class Table>
  static void prefetch(const Table& table, const DecodedChunk& chunk, std::span<const Op> upcoming) {
    if (upcoming.size() <= 16) return;
    prefetch_line(upcoming.data() + 24);
    table.rows_.keys().prefetch_slot(upcoming[16].key_hash);
    prefetch_line(chunk.key_of(upcoming[16]).data());
    table.rows_.keys().prefetch_record(upcoming[10].key_hash);
    table.prefetch(upcoming, chunk);
  }

  const ShardContext& context_;
  const std::uint32_t table_;
  TableStats& stats_;
  Outbox& outbox_;
  std::deque<std::shared_ptr<Round>> rounds_;
  Step closed_upstream_ = kNoStep;
  Step step_ = kNoStep;  // The open one.
  std::uint64_t ordinal_ = 0;

  // Where the first round goes on.
  std::size_t next_segment_ = 0;
  std::size_t next_op_ = 0;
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

 protected:
  using Ref = Arena::Ref;

  RoundStage(const ShardContext& context, std::uint32_t table) : outbox_(context), driver_(context, table, outbox_) {}

  Outbox outbox_;
  RoundDriver driver_;
};

}  // namespace keyfold
