#include "engine/runtime/stage_graph.h"

#include <algorithm>

#include "engine/core/key_map.h"
#include "engine/stages/round_driver.h"
#include "engine/steps/replay_filter.h"

namespace keyfold {

StageGraph::StageGraph(const RunContext& run, Sink& sink) : run_(run), frontiers_(make_frontiers(run.plan)) {
  for (std::uint32_t index = 0; index < run.plan.shard_count; ++index)
    shards_.push_back(std::make_unique<Shard>(run, frontiers_, index, sink.make_writer()));
}

void StageGraph::restore(std::string_view block) {
  using Kind = Owner::Kind;
  const Plan& plan = run_.plan;
  WireReader entries(block);
  const Owner owner = Owner::of(entries.number());
  const bool is_of_table =
      owner.kind != Kind::kView && owner.kind < Kind::kOperator && owner.index < plan.tables.size();
  if (owner.kind == Kind::kStoreWrites) {
    for_each_saved_entry(entries, [this](std::string_view key, std::string_view value) { run_.store.put(key, value); });
  } else if (owner.kind == Kind::kReplays && owner.index < plan.source_names.size()) {
    for_each_saved_entry(entries, [&](std::string_view key, std::string_view payload) {
      shard(kSequencerShard).replay_filter(owner.index).restore(key, payload);
    });
  } else if (owner.kind == Kind::kView ? owner.index >= plan.views.size()
                                       : !is_of_table || owner.kind == Kind::kReplays) {
    throw std::runtime_error("a saved entry is of an unknown table or view");
  } else if ((owner.kind == Kind::kStamps || owner.kind == Kind::kTime) && !plan.tables[owner.index].has_stamps()) {
    throw std::runtime_error("a saved entry has a version or time, but its table has none");
  } else if (owner.kind == Kind::kTime) {
    for (const auto& each : shards_) each->table_stage(owner.index).stamps()->restore_time(entries);
  } else {
    restore_entries(owner, entries);
  }
  // The next block may come from another thread.
  spill_if(run_.budget.report_all());
}

void StageGraph::restore_entries(Owner owner, WireReader entries) {
  const Plan& plan = run_.plan;
  const bool is_view = owner.kind == Owner::Kind::kView;
  const std::uint32_t partition_count =
      is_view ? plan.ledger_partition_count(owner.index) : plan.partition_count_of(owner.index);
  std::vector<Stage*> stages;
  stages.reserve(shards_.size());
  for (const auto& each : shards_)
    stages.push_back(is_view ? &each->view_stage(owner.index) : &each->table_stage(owner.index));
  restored_.clear();
  for_each_saved_entry(entries, [&](std::string_view key, std::string_view payload) {
    if (key.size() > kMaxKeyBytes) throw std::runtime_error("a saved entry has too long a key");
    const std::uint64_t hash = hash_of(key);
    restored_.push_back({key, payload, hash, owner_of(key, hash, partition_count, plan.shard_count)});
  });
  if (owner.kind == Owner::Kind::kStamps) {
    for (const auto& [key, payload, hash, index] : restored_)
      shard(index).table_stage(owner.index).stamps()->restore(key, hash, payload);
    return;
  }
  has_restored_rows_ = has_restored_rows_ || (!is_view && !plan.is_plain_feed(owner.index));
  for (std::size_t next = 0; next < restored_.size(); ++next) {
    if (LookAhead<RestoredEntry>::is_due(next)) {
      const LookAhead<RestoredEntry> ahead(restored_, next);
      ahead.by(2, [&](const RestoredEntry& entry) { stages[entry.shard]->prefetch_restored(entry.hash, false); });
      ahead.by(1, [&](const RestoredEntry& entry) { stages[entry.shard]->prefetch_restored(entry.hash, true); });
    }
    const auto& [key, payload, hash, index] = restored_[next];
    stages[index]->restore(owner.kind, key, hash, payload);
  }
}

// With no rows there may be no step, and so no replay to follow. And a rehearsal closes its step amid a window, where a
// document that comes and goes would cost an adopted key its record.
bool StageGraph::may_rehearse() const {
  for (std::uint32_t view = 0; view < run_.plan.views.size(); ++view) {
    if (!std::ranges::all_of(shards_, [view](const auto& each) { return each->view_stage(view).may_rehearse(); }))
      return false;
  }
  return has_restored_rows_;
}

void StageGraph::rehearse(const std::function<void()>& run_until_idle) {
  if (!may_rehearse()) return;
  const auto round = std::make_shared<Round>(
      Round{.closed_step = 1, .command = Round::Command::kReplayRows, .command_step = 1, .is_rehearsal = true});
  for (const auto& each : shards_) each->deliver(round);
  run_until_idle();
  if (std::ranges::any_of(shards_, &Shard::has_pending_work)) throw std::runtime_error(describe_stall());
  for (const auto& each : shards_) each->rewind();
  for (const auto& inputs : frontiers_) {
    for (const std::unique_ptr<Frontier>& frontier : inputs) {
      if (frontier) frontier->rewind();
    }
  }
  spill_if(run_.budget.report_all());
}

void StageGraph::adopt(std::uint32_t view, Key key, Digest digest) {
  const Plan& plan = run_.plan;
  const std::uint32_t partition_count = plan.ledger_partition_count(view);
  shard(owner_of(key.bytes, hash_of(key.bytes), partition_count, plan.shard_count)).view_stage(view).adopt(key, digest);
  spill_if(run_.budget.report());
}

void StageGraph::resume_from_store() {
  for (const auto& each : shards_) each->resume_from_store();
}

void StageGraph::spill_if(bool is_due) {
  if (!is_due) return;
  for (const auto& each : shards_) each->spill();
}

Checkpoint StageGraph::release(Barrier& barrier, std::span<const std::unique_ptr<Source>> sources) {
  Checkpoint checkpoint{barrier.timeline};
  if (barrier.saves) {
    KEYFOLD_ASSERT(barrier.shards_to_save == 0, "a checkpoint is sealed after every shard has saved");
    for (const auto& source : sources) checkpoint.positions.push_back(source->position());
    for (std::size_t table = 0; table < run_.plan.tables.size(); ++table) {
      checkpoint.tables.push_back({run_.stats.total(&ShardStats::tables, table, &TableStats::keys),
                                   run_.stats.total(&ShardStats::tables, table, &TableStats::saved_bytes)});
    }
    run_.checkpointer->seal(barrier.is_copy_whole);
    if (barrier.saving == Saving::kSnapshot) run_.budget.set_has_unlogged_writes(false);
  }
  advance(barrier, Barrier::Phase::kReleased);
  return checkpoint;
}

void StageGraph::commit(Barrier& barrier, const Checkpoint& checkpoint,
                        std::span<const std::unique_ptr<Source>> sources) {
  if (barrier.saves) {
    const Stopwatch watch;
    run_.checkpointer->commit(checkpoint);
    for (std::size_t source = 0; source < sources.size(); ++source)
      sources[source]->note_committed(checkpoint.positions[source].bytes);
    run_.stats.checkpoints.add();
    run_.stats.charge(run_.stats.commit_ns, "commit", watch);
  }
  advance(barrier, Barrier::Phase::kCommitted);
}

void StageGraph::advance(Barrier& barrier, Barrier::Phase phase) const {
  if (barrier.is_final) return;
  barrier.phase = phase;
  for (std::uint32_t index = 0; index < shards_.size(); ++index) run_.exchange.wake(index);
}

std::string StageGraph::describe_stall() const {
  std::string text = "the run has stalled, which is a fault in keyfold: work is pending, and no stage can advance";
  for (const auto& each : shards_) text += each->describe_waits();
  return text;
}

}  // namespace keyfold
