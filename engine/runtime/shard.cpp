#include "engine/runtime/shard.h"

#include <fmt/core.h>

#include <algorithm>

#include "engine/core/stopwatch.h"
#include "engine/stages/document_stage.h"
#include "engine/stages/feed_stage.h"
#include "engine/stages/group_stage.h"
#include "engine/stages/join_stage.h"
#include "engine/stages/map_stage.h"
#include "engine/stages/pair_stage.h"
#include "engine/stages/table_stage.h"
#include "engine/stages/top_stage.h"
#include "engine/stages/unit_stage.h"
#include "engine/steps/sequencer.h"

namespace keyfold {

namespace {

std::unique_ptr<ChangeStage> make_change_stage(const ShardContext& context, std::uint32_t index) {
  using Kind = OperatorPlan::Kind;
  switch (context.run.plan.operators[index].kind) {
    case Kind::kDocument:
      return std::make_unique<DocumentStage>(context, index);
    case Kind::kJoin:
      return std::make_unique<JoinStage>(context, index);
    case Kind::kGroup:
    case Kind::kKey:
      return std::make_unique<GroupStage>(context, index);
    case Kind::kTop:
      return std::make_unique<TopStage>(context, index);
    case Kind::kPair:
      return std::make_unique<PairStage>(context, index);
    case Kind::kMap:
      return std::make_unique<MapStage>(context, index);
    case Kind::kUnit:
      break;
  }
  return nullptr;
}

}  // namespace

Shard::Shard(const RunContext& run, const Frontiers& frontiers, std::uint32_t index,
             std::unique_ptr<RecordWriter> writer)
    : writer_(std::move(writer)),
      store_(run.store, run.budget, run.checkpointer, index, run.plan.state_bytes),
      context_{run, frontiers, index, writer_.get(), run.stats.shards[index], store_},
      change_stages_(run.plan.operators.size()) {
  const Plan& plan = run.plan;
  WorkerStats& times = context_.stats.worker.front();

  for (std::uint32_t source = 0; index == kSequencerShard && source < plan.source_names.size(); ++source)
    replays_.emplace_back(store_, source);
  for (std::uint32_t number = 0; number < plan.operators.size(); ++number) add_operator(number);
  for (std::uint32_t table = 0; table < plan.tables.size(); ++table) {
    if (plan.is_plain_feed(table)) {
      tables_.push_back(make_feed_stage(context_, table));
    } else {
      tables_.push_back(std::make_unique<TableStage>(context_, table));
    }
    downstream_first_.push_back(
        {tables_.back().get(), &times.table_ns, "table", fmt::format("table '{}'", plan.tables[table].name)});
  }
}

Shard::~Shard() = default;

void Shard::add_operator(std::uint32_t index) {
  const Plan& plan = context_.run.plan;
  const OperatorPlan& planned = plan.operators[index];
  const bool is_root = plan.is_root(index);
  if (const auto table = plan.key_table_of(planned.view); is_root && table && plan.is_plain_feed(*table)) return;
  change_stages_[index] = make_change_stage(context_, index);
  Stage* stage = change_stages_[index].get();
  if (stage == nullptr) stage = units_.emplace_back(std::make_unique<UnitStage>(context_, index)).get();
  WorkerStats& times = context_.stats.worker.front();
  downstream_first_.push_back({stage, is_root ? &times.view_ns : &times.join_ns, is_root ? "view" : "join",
                               fmt::format("{} of topic {}", planned.title, plan.views[planned.view].topic),
                               &context_.stats.operators[index].busy_ns});
}

void Shard::deliver(Message message) {
  if (auto* batch = std::get_if<Batch>(&message)) {
    ChangeStage& stage = *change_stages_[batch->stage];
    stage.accept(std::move(*batch));
  } else if (auto* event = std::get_if<InputEvent>(&message)) {
    sequencer_->accept(std::move(*event));
  } else {
    KEYFOLD_ASSERT(!barrier_, "no round passes a barrier");
    const std::shared_ptr<Round>& round = std::get<std::shared_ptr<Round>>(message);
    if (round->command == Round::Command::kReplayRows) begin_replay(*round);
    for (const auto& table : tables_) table->accept(round);
    for (const auto& unit : units_) unit->accept(*round);
    closed_step_ = round->closed_step;
    barrier_ = round->barrier;
  }
}

void Shard::begin_replay(const Round& round) {
  context_.is_rehearsing = round.is_rehearsal;
  for (const auto& stage : change_stages_) {
    if (stage) stage->begin_replay(round.command_step);
  }
}

void Shard::rewind() {
  for (const ScheduledStage& each : downstream_first_) each.stage->rewind();
  closed_step_ = kNoStep;
}

Turn Shard::run() {
  if (context_.run.budget.report()) wake_all();
  if (reached_) {
    if (const std::optional<Turn> turn = pass_barrier()) return *turn;
  }
  // A checkpoint is of one kind for all shards.
  if ((!reached_ || !pause_) && spill_count_ != context_.run.budget.spill_count()) spill();
  // Ahead of the stages, because it is brief and every other shard waits for it.
  if (sequencer_ && run_sequencer()) return Turn::kWorked;
  if (next_after_yield_ != 0) {
    if (const Turn turn = run_stages(next_after_yield_); turn != Turn::kIdle) return turn;
    next_after_yield_ = 0;
  }
  if (const Turn turn = run_stages(0); turn != Turn::kIdle) return turn;
  return barrier_ && !reached_ && reach_barrier() ? Turn::kWorked : Turn::kIdle;
}

Turn Shard::run_stages(std::size_t first) {
  const Stopwatch watch;
  for (std::size_t index = first; index < downstream_first_.size(); ++index) {
    const Turn turn = downstream_first_[index].stage->run();
    if (turn == Turn::kIdle) continue;
    context_.writer->flush();
    charge(downstream_first_[index], watch);
    if (turn == Turn::kYielded || first != 0) next_after_yield_ = index + 1;
    return turn;
  }
  return Turn::kIdle;
}

void Shard::charge(const ScheduledStage& scheduled, const Stopwatch& watch) {
  WorkerStats& times = context_.stats.worker.front();
  const WriterTimes writing = writer_->take_times();
  const std::uint64_t busy_ns = watch.elapsed_ns() - writing.send_ns - writing.blocked_ns;
  scheduled.busy_ns->add(busy_ns);
  if (scheduled.operator_ns != nullptr) scheduled.operator_ns->add(busy_ns);
  times.send_ns.add(writing.send_ns);
  times.blocked_ns.add(writing.blocked_ns);
  times.output_batches.add(writing.batches);
  if (Tracer* tracer = context_.run.stats.tracer) tracer->add_span(scheduled.kind, watch);
}

bool Shard::run_sequencer() {
  const Stopwatch watch;
  const std::shared_ptr<Round> round = sequencer_->next_round(context_.run.exchange.is_decoding());
  if (!round) return false;

  for (std::uint32_t shard = 0; shard < context_.run.plan.shard_count; ++shard) {
    context_.run.exchange.send(context_.shard, shard, round);
    context_.run.exchange.wake(shard);
  }
  context_.run.stats.charge(context_.stats.worker.front().sequence_ns, "sequence", watch);
  return true;
}

bool Shard::is_behind(const ScheduledStage& scheduled) const {
  return scheduled.stage->has_pending_work() || scheduled.stage->closed_step() < closed_step_;
}

bool Shard::has_pending_work() const {
  if (reached_ && reached_->phase != Barrier::Phase::kArriving) return false;  // It waits for no other stage.
  return barrier_ || std::ranges::any_of(downstream_first_, [this](const auto& each) { return is_behind(each); });
}

std::string Shard::describe_waits() const {
  std::string text;
  for (const ScheduledStage& each : downstream_first_) {
    if (!is_behind(each)) continue;
    text += fmt::format("\n  - worker {}: {} {}", context_.shard, each.title, each.stage->describe_wait());
  }
  if (barrier_ && text.empty()) text = fmt::format("\n  - worker {}: the barrier {}", context_.shard, kWaitsToRun);
  return text;
}

// With no stage behind, the views have also taken all that the tables sent for an open window.
bool Shard::reach_barrier() {
  if (std::ranges::any_of(downstream_first_, [this](const auto& each) { return is_behind(each); })) return false;
  reached_ = std::exchange(barrier_, nullptr);
  Barrier& barrier = *reached_;
  KEYFOLD_ASSERT(
      std::ranges::all_of(downstream_first_,
                          [&](const auto& each) { return each.stage->closed_step() == barrier.timeline.closed_step; }),
      "at a barrier, every stage has closed the same step");
  has_saved_ = !barrier.saves;
  if (barrier.saves) pause_.emplace();
  barrier.changed_bytes += store_.changed_bytes();
  for (const ReplayFilter& replays : replays_) barrier.replay_bytes += replays.saved_bytes();
  if (--barrier.shards_to_come > 0) return true;
  barrier.saves ? begin_checkpoint(barrier) : context_.run.on_barrier(reached_);
  return true;
}

void Shard::begin_checkpoint(Barrier& barrier) const {
  constexpr std::uint64_t kMaxLoggedBytes = std::uint64_t{16} << 20;
  const RunContext& run = context_.run;
  barrier.saving = run.checkpointer->begin(
      {.live_bytes = barrier.replay_bytes + run.stats.total(&ShardStats::tables, &TableStats::saved_bytes) +
                     run.stats.total(&ShardStats::views, &ViewStats::saved_bytes),
       .may_pause = barrier.may_pause,
       .is_spilled = run.budget.has_spilled(),
       .needs_snapshot = run.budget.has_unlogged_writes() || barrier.changed_bytes > kMaxLoggedBytes});
  barrier.phase = Barrier::Phase::kSaving;
  wake_all();
}

std::optional<Turn> Shard::pass_barrier() {
  const Barrier::Phase phase = reached_->phase;
  if (phase == Barrier::Phase::kSaving && !std::exchange(has_saved_, true)) {
    save(*reached_);
    if (--reached_->shards_to_save == 0) context_.run.on_barrier(reached_);
    return Turn::kWorked;
  }
  // In an open window, other shards' tables may need this one's operators to take their changes.
  if (phase == Barrier::Phase::kArriving) return std::nullopt;
  if (phase == Barrier::Phase::kSaving) return Turn::kIdle;
  if (phase == Barrier::Phase::kReleased && held_.size_bytes() >= 2 * context_.run.backlog_limit_bytes) {
    if (!pause_) pause_.emplace();
    return Turn::kIdle;
  }
  end_pause();
  context_.writer = phase == Barrier::Phase::kReleased ? &held_ : writer_.get();
  if (phase == Barrier::Phase::kReleased) return std::nullopt;
  reached_.reset();
  if (held_.size_bytes() == 0) return std::nullopt;
  const Stopwatch watch;
  held_.pass_to(*writer_);
  writer_->flush();
  charge({nullptr, &context_.stats.worker.front().view_ns, "view", {}}, watch);
  return Turn::kWorked;
}

void Shard::end_pause() {
  if (!pause_) return;
  Counter& longest = context_.stats.worker.front().longest_pause_ns;
  longest.set(std::max(longest.get(), pause_->elapsed_ns()));
  pause_.reset();
}

void Shard::save(Barrier& barrier) {
  if (barrier.saving == Saving::kSnapshot && !store_.is_spilled()) spill();
  const Stopwatch watch;
  Save save{barrier.saving, static_cast<std::int64_t>(context_.run.backlog_limit_bytes / 4)};
  store_.begin_checkpoint(barrier.saving);
  for (const ScheduledStage& each : downstream_first_) each.stage->save(save);
  for (ReplayFilter& replays : replays_) replays.save(save);
  if (store_.is_spilled()) {
    ByteBuffer value;
    put_bytes(value, {});
    Serializer serializer(store_, value);
    transfer(serializer);
    store_.put(store_.prefix({Owner::Kind::kShard}), value.view());
  }
  store_.end_checkpoint();
  if (!save.is_copy_whole) barrier.is_copy_whole = false;
  context_.run.stats.charge(context_.stats.worker.front().save_ns, "save", watch);
}

void Shard::spill() {
  const Stopwatch watch;
  MemoryBudget& budget = context_.run.budget;
  spill_count_ = budget.spill_count();
  if (!store_.is_spilled()) budget.set_has_unlogged_writes(true);
  store_.note_spilled();
  for (const ScheduledStage& each : downstream_first_) each.stage->spill();
  for (ReplayFilter& replays : replays_) replays.spill();
  store_.end_spill();
  budget.report_spill();
  if (context_.shard == 0) context_.run.stats.spills.add();
  context_.run.stats.charge(context_.stats.worker.front().spill_ns, "spill", watch);
}

void Shard::resume_from_store() {
  store_.note_spilled();
  context_.run.budget.report_spill();
  std::string value;
  if (!store_.get(store_.prefix({Owner::Kind::kShard}), value))
    throw std::runtime_error("the store lacks a worker's part");
  WireReader fields(value);
  fields.bytes();
  Serializer serializer(store_, fields);
  transfer(serializer);
}

void Shard::transfer(Serializer& serializer) {
  for (const ScheduledStage& each : downstream_first_) serializer(*each.stage);
  for (ReplayFilter& replays : replays_) serializer(replays);
  serializer(store_.set_count());  // Last, since the others may make sets.
}

void Shard::wake_all() const {
  for (std::uint32_t shard = 0; shard < context_.run.plan.shard_count; ++shard) context_.run.exchange.wake(shard);
}

void Shard::start_sequencing(const Timeline& start) {
  sequencer_ = std::make_unique<Sequencer>(context_.run, start, replays_, store_);
}

ReplayFilter& Shard::replay_filter(std::uint32_t source) { return replays_.at(source); }

void Shard::trace(Producer producer, const RowTest& is_wanted, const VisitRow& visit) const {
  if (producer.is_table) {
    const auto visit_if_wanted = [&](const Row& row) {
      if (row && is_wanted(row)) visit(producer.index, row);
      return true;
    };
    table_stage(producer.index).trace(visit_if_wanted, {});
  } else if (const std::unique_ptr<ChangeStage>& stage = change_stages_[producer.index]) {
    stage->trace(is_wanted, [&](const Edge& edge, const RowTest& test) {
      trace(edge.from, [&](const Row& row) { return row.is_visible() && !edge.leaves_out(row) && test(row); }, visit);
    });
  }
}

RoundStage& Shard::table_stage(std::uint32_t table) const { return *tables_.at(table); }

Stage& Shard::view_stage(std::uint32_t view) const {
  const std::uint32_t root = context_.run.plan.root_of(view);
  const std::unique_ptr<ChangeStage>& documents = change_stages_.at(root);
  if (documents) return *documents;
  return table_stage(context_.run.plan.operators[root].inputs.front().from.index);
}

}  // namespace keyfold
