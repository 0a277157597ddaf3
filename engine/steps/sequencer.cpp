#include "engine/steps/sequencer.h"

#include <algorithm>

#include "engine/core/assert.h"
#include "engine/state/memory_budget.h"

namespace keyfold {

Sequencer::Sequencer(const RunContext& run, const Timeline& start, std::deque<ReplayFilter>& replays, ShardStore& store)
    : run_(run),
      timeline_(start),
      is_holding_(start.is_adopting || run.plan.coalescing.until_caught_up),
      clock_(start.closed_step),
      withheld_views_(run.plan.views.size()) {
  timeline_.sources.resize(run.stats.sources.size());
  for (SourceStats& source : run.stats.sources)
    assemblers_.emplace_back(run.plan, clock_, run.observer, source, timeline_.sources[assemblers_.size()],
                             replays[assemblers_.size()], store);
  update_coalescing();
  // Restored rows pass through the stages as the last step again, or as the window that was open.
  const bool is_new_step = !start.is_settled() || start.restored == Timeline::Restored::kMigrated;
  const Step restored_step = is_new_step ? clock_.next() : start.closed_step;
  if (restored_step == kNoStep) return;
  closed_step_ = clock_.closed_step();
  first_round_ = std::make_shared<Round>(Round{.closed_step = closed_step_});
  if (start.restored == Timeline::Restored::kOperators) return;
  first_round_->command = Round::Command::kReplayRows;
  first_round_->command_step = restored_step;
  update_withheld(*first_round_);
  has_unsaved_changes_ = is_new_step || start.restored != Timeline::Restored::kRows;
  // Whether the last step sends anything is known only once every shard is at rest.
  is_replaying_ = !has_unsaved_changes_;
  if (is_replaying_ || start.restored != Timeline::Restored::kRows) raise_barrier(false, *first_round_);
}

void Sequencer::accept(InputEvent event) {
  KEYFOLD_ASSERT(event.number >= next_number_, "each event comes once");
  const std::size_t index = event.number - next_number_;
  if (index >= waiting_.size()) waiting_.resize(index + 1);
  KEYFOLD_ASSERT(!waiting_[index], "each event has its own number");
  waiting_[index] = std::move(event);
}

std::shared_ptr<Round> Sequencer::next_round(bool is_decoding) {
  if (first_round_) return std::exchange(first_round_, nullptr);
  if (barrier_ && barrier_->phase < Barrier::Phase::kReleased) return nullptr;
  barrier_.reset();
  // It does if a document that was too large now fits. Operators that have spilled are worth keeping too.
  if (std::exchange(is_replaying_, false))
    has_unsaved_changes_ = run_.budget.has_spilled() || run_.stats.total(&ShardStats::views, &ViewStats::bytes) > 0;
  constexpr std::size_t kMaxPacedRounds = 8;
  while (!paced_rounds_.empty() && paced_rounds_.front().expired()) paced_rounds_.pop_front();
  if (is_draining_ && paced_rounds_.size() >= kMaxPacedRounds) return nullptr;
  while (!waiting_.empty()) {
    std::optional<InputEvent>& event = waiting_.front();
    if (!event) break;
    const bool is_chunk = event->kind == InputEvent::Kind::kChunk;
    if (round_ && (!is_chunk || event->source != round_->source)) return std::exchange(round_, nullptr);
    if (!round_) round_ = std::make_shared<Round>();
    apply(*event, *round_);
    if (is_draining_) {
      round_->is_paced = true;
      paced_rounds_.push_back(round_);
      return std::exchange(round_, nullptr);
    }
    waiting_.pop_front();
    ++next_number_;
    if (round_->credits.empty()) {
      round_.reset();
    } else if (!is_chunk || barrier_ || round_->command != Round::Command::kNone ||
               round_->credits.size() == run_.plan.shard_count) {
      return std::exchange(round_, nullptr);
    }
  }
  return is_decoding ? nullptr : std::exchange(round_, nullptr);
}

void Sequencer::apply(InputEvent& event, Round& round) {
  using Kind = InputEvent::Kind;
  constexpr std::size_t kManySegments = 8;
  const std::size_t first_segment = round.segments.size();
  bool is_halted = false;
  if (event.kind == Kind::kChunk || event.kind == Kind::kEndOfSource) {
    StepAssembler& assembler = assemblers_[event.source];
    if (is_draining_) {
      assembler.drain(round.segments);
    } else if (event.kind == Kind::kChunk) {
      assembler.accept(std::move(event.chunk), round.segments);
    } else {
      assembler.end_input(round.segments);
    }
    is_draining_ = assembler.is_draining();
    is_halted = assembler.is_halted();
  }
  const std::span<Segment> added = std::span(round.segments).subspan(first_segment);
  for (Segment& segment : added) {
    segment.first_ordinal = next_ordinal_;
    next_ordinal_ += segment.chunk->op_count();
  }
  round.source = event.source;
  round.has_long_step = round.has_long_step || added.size() > kManySegments;
  round.closed_step = closed_step_;
  if (is_draining_) return;

  conclude(event, is_halted, round);
  run_.stats.steps.set(clock_.closed_step());
  // A chunk that only extends an open step gives its credit back here, so a step may be any size.
  if (!added.empty() || clock_.closed_step() != closed_step_ || barrier_ || round.command != Round::Command::kNone)
    round.credits.push_back(std::move(event.credit));
  KEYFOLD_ASSERT(clock_.closed_step() >= closed_step_, "a closed step stays closed");
  round.closed_step = closed_step_ = clock_.closed_step();
}

void Sequencer::conclude(InputEvent& event, bool is_halted, Round& round) {
  using Kind = InputEvent::Kind;
  if (event.kind == Kind::kCaughtUp) {
    is_catch_up_due_ = true;
    // The topic may already hold a transaction that is still open here, and must not be taken back from it.
    if (timeline_.is_adopting || !timeline_.withheld_views.empty())
      std::ranges::for_each(assemblers_, &StepAssembler::note_open_step);
  }
  if (is_catch_up_due_ && !is_halted && std::ranges::none_of(assemblers_, &StepAssembler::is_noted_step_open))
    catch_up(round);
  if (event.kind == Kind::kEndOfWindow && !is_holding_) clock_.close_window();
  if (event.kind == Kind::kBeginLoading) timeline_.loading_tables.insert(event.table);
  if (event.kind == Kind::kEndLoading) timeline_.loading_tables.erase(event.table);
  if (event.kind == Kind::kBeginLoading || event.kind == Kind::kEndLoading) update_withheld(round);

  // A chunk without steps still moves its source's position.
  has_unsaved_changes_ = has_unsaved_changes_ || event.kind == Kind::kChunk || !round.segments.empty() ||
                         clock_.closed_step() != closed_step_ || round.command != Round::Command::kNone;
  if (is_halted || event.kind == Kind::kEndOfRun) {
    end_run(is_halted, round);
  } else if (event.kind == Kind::kCheckpoint && has_unsaved_changes_) {
    raise_barrier(false, round);
  }
}

void Sequencer::update_withheld(Round& round) {
  std::vector<bool> withheld;
  withheld.reserve(run_.plan.views.size());
  for (std::uint32_t view = 0; view < run_.plan.views.size(); ++view) {
    withheld.push_back(timeline_.withheld_views.contains(view) ||
                       std::ranges::any_of(timeline_.loading_tables,
                                           [&](std::uint32_t table) { return run_.plan.reads(view, table); }));
  }
  if (withheld == withheld_views_) return;
  round.withheld_views = withheld_views_ = std::move(withheld);
  if (round.command != Round::Command::kNone) return;
  round.command = Round::Command::kWithhold;
  round.command_step = clock_.next();
}

void Sequencer::catch_up(Round& round) {
  is_catch_up_due_ = false;
  is_caught_up_ = true;
  const bool is_empty =
      std::ranges::any_of(assemblers_, [](const StepAssembler& each) { return !each.memory().has_steps; });
  if (timeline_.prunes && !run_.plan.prunes_regardless && (is_empty || has_skipped())) {
    run_.observer.refuse_prune(is_empty ? "a source's input was empty" : "a bad record was skipped");
    run_.on_trouble(Trouble::kPruneRefused);
  } else if (timeline_.prunes) {
    round.command = Round::Command::kPrune;
    round.command_step = clock_.next();
  }
  timeline_.withheld_views.clear();
  update_withheld(round);
  // The count of nothing is a document too, and needs a step to be sent in.
  if (run_.plan.has_unit() && clock_.closed_step() == kNoStep && !clock_.is_window_open()) std::ignore = clock_.next();
  if (is_holding_ || timeline_.prunes) clock_.close_window();
  has_unsaved_changes_ = has_unsaved_changes_ || timeline_.is_adopting;
  is_holding_ = timeline_.is_adopting = timeline_.prunes = false;
  update_coalescing();
}

// Releasing an unfinished adoption would rewind consumers. An unfinished `all` window is kept for
// the next run if it can be, except that bad input must deliver every step before it.
void Sequencer::end_run(bool was_halted, Round& round) {
  if (was_halted) run_.on_trouble(Trouble::kBadRecord);
  const bool keeps_window = timeline_.is_adopting || (is_holding_ && run_.checkpointer != nullptr && !was_halted);
  if (!keeps_window && clock_.is_window_open()) {
    clock_.close_window();
    has_unsaved_changes_ = true;
  }
  raise_barrier(true, round);
}

void Sequencer::raise_barrier(bool is_final, Round& round) {
  timeline_.closed_step = clock_.closed_step();
  timeline_.is_window_open = clock_.is_window_open();
  timeline_.has_skipped = has_skipped();
  std::ranges::transform(assemblers_, timeline_.sources.begin(), &StepAssembler::memory);
  round.barrier = barrier_ = std::make_shared<Barrier>();
  barrier_->timeline = timeline_;
  barrier_->is_final = is_final;
  barrier_->saves = run_.checkpointer != nullptr && std::exchange(has_unsaved_changes_, false);
  barrier_->may_pause = is_final || !is_caught_up_;
  barrier_->shards_to_come = barrier_->shards_to_save = run_.plan.shard_count;
}

void Sequencer::update_coalescing() { clock_.set_coalescing(is_holding_ || run_.plan.coalescing.window.count() > 0); }

bool Sequencer::has_skipped() const {
  return timeline_.has_skipped || (run_.plan.skips_bad_input && run_.stats.total(&SourceStats::bad_records) > 0);
}

}  // namespace keyfold
