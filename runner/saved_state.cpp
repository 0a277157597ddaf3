#include "runner/saved_state.h"

#include <fmt/format.h>

#include "io/errors.h"
#include "io/kafka/topic_checker.h"
#include "io/log.h"
#include "io/state/saved_blocks.h"

namespace keyfold {

SavedState::SavedState(const Storage& storage, SavedCheckpoint checkpoint, const Pipeline& pipeline,
                       const RunOptions& options, const InputPlan& inputs)
    : storage_(storage), checkpoint_(std::move(checkpoint)), options_(options), inputs_(inputs) {
  const bool is_same = has_same_definition(checkpoint_, inputs);
  if (checkpoint_.format == 1 && !is_same) {
    throw RefusedState(
        fmt::format("the tables, views or sources have changed since the state in {} was saved", storage.path()),
        "Change them back; after one start has converted the state, --migrate can take the changes");
  }
  if (checkpoint_.format == 1) migration_ = plan_conversion(checkpoint_.manifest, summarize(pipeline, options, inputs));
  if (!is_same) migration_ = plan_migration(checkpoint_.manifest, summarize(pipeline, options, inputs), inputs);
  manifest_ = migration_ ? migration_->manifest : checkpoint_.manifest;
  summary_ = decode_summary(manifest_.summary);
  if (migration_ || !manifest_.timeline.withheld_views.empty()) return;
  forget_owed_positions(summary_);
  manifest_.summary = encode_summary(summary_);
}

void SavedState::require_migration_allowed() const {
  if (!migration_ || migration_->differences.empty() || options_.migrates) return;
  throw RefusedState(fmt::format("the tables, views or sources have changed since the state in {} was saved: {}",
                                 storage_.path(), fmt::join(migration_->differences, "; ")),
                     "Change them back, or run with --migrate to compute the views from the stored rows");
}

void SavedState::check_topics(const OutputTopics& topics) try {
  TopicChecker checker(topics.kafka(), *topics.admin());
  for (TopicMark& mark : manifest_.topics) {
    if (!mark.name.empty() && checker.check(mark)) shared_topics_.push_back(mark.name);
  }
} catch (const LostTopic& error) {
  throw RefusedState(error.what());
}

std::vector<std::string> SavedState::list_refusals(Sources sources) const {
  std::vector<std::string> refusals = migration_ ? migration_->refusals : std::vector<std::string>();
  for (std::size_t number = 0; number < sources.size(); ++number) {
    const bool is_of_topics = !inputs_.sources[number].topics.empty();
    if (is_of_topics && options_.skips_expired) continue;
    const Manifest::SourceEntry& entry = manifest_.sources[number];
    for (const std::string& owed : summary_.sources.at(number).owed_positions) {
      const std::string loss = sources[number]->describe_loss(owed, entry.position.bytes);
      if (loss.empty()) continue;
      refusals.push_back(fmt::format("source {} no longer holds everything: {}{}", entry.name, loss,
                                     is_of_topics ? " (--skip-expired goes on without that)" : ""));
      break;
    }
  }
  return refusals;
}

void SavedState::resume(Sources sources, bool is_trial) const {
  const std::vector<std::string> refusals = list_refusals(sources);
  if (migration_ && !refusals.empty()) {
    throw RefusedState(fmt::format("not migrating, because {}. The migration would be: {}",
                                   fmt::join(refusals, "; and "), fmt::join(migration_->actions, "; ")),
                       "Change the pipeline back");
  }
  if (!refusals.empty()) {
    throw RefusedState(
        fmt::format("a migration has still to read its input again, but {}", fmt::join(refusals, "; and ")),
        "Put that input back");
  }
  for (std::uint32_t number = 0; number < sources.size(); ++number) {
    // A running instance may have taken a slot past this checkpoint by now.
    if (is_trial && inputs_.sources[number].database) continue;
    if (migration_ && migration_->fresh_sources.contains(number)) {
      sources[number]->start_afresh();
    } else {
      sources[number]->resume(manifest_.sources[number].position.bytes);
    }
  }
}

Timeline SavedState::restore(const Plan& plan, const OutputTopics& topics, bool is_ahead, Engine& engine,
                             CommitProtocol& commits) {
  std::ranges::for_each(shared_topics_, warn_of_other_writer);
  const OnBlock restore_block = [&engine](std::string_view block) { engine.restore(block); };
  if (!migration_ && !is_ahead && commits.can_resume_store(checkpoint_)) {
    Timeline start = commits.resume_store(checkpoint_, restore_block);
    engine.resume_from_store();
    return start;
  }
  const std::size_t memory_bytes = options_.memory.store_bytes / 8;
  if (migration_) {
    for (const std::string& action : migration_->actions) log(LogLevel::kInfo, "migrating: " + action);
    StateTranslator translator(migration_->moves, inputs_.tables, plan, restore_block);
    read_saved_blocks(storage_, checkpoint_, memory_bytes, [&](std::string_view block) { translator.take(block); });
  } else {
    read_saved_blocks(storage_, checkpoint_, memory_bytes, restore_block);
  }
  recall_topics(plan, topics, is_ahead, engine);
  return commits.continue_from(checkpoint_, manifest_);
}

// A topic that holds more than its ledger says may be further on than the rows, so it must not be taken back to them.
void SavedState::recall_topics(const Plan& plan, const OutputTopics& topics, bool is_ahead, Engine& engine) {
  const auto recall = [&](std::uint32_t view, bool is_ours) {
    if (!topics.recall(inputs_, plan, engine, manifest_.topics, view, is_ours)) return;
    manifest_.timeline.withheld_views.insert(view);
    manifest_.timeline.restored = Timeline::Restored::kMigrated;
    log(LogLevel::kInfo, fmt::format("topic {} has records that the state does not know: holding its output until "
                                     "caught up, then sending only the difference",
                                     plan.views[view].topic));
  };
  for (std::uint32_t view = 0; is_ahead && view < plan.views.size(); ++view) {
    const std::string& topic = manifest_.topics[view].name;
    const bool may_have_others = options_.no_adopt || std::ranges::count(shared_topics_, topic) > 0;
    if (!topic.empty()) recall(view, !may_have_others || plan.views[view].envelope == Envelope::kDiff);
  }
  if (!migration_ || migration_->new_views.empty()) return;
  const std::vector<TopicMark> blank_marks = topics.blank_marks();
  for (const auto& [view, was_ours] : migration_->new_views) {
    manifest_.topics[view] = blank_marks[view];
    if (!options_.no_adopt) recall(view, was_ours && plan.views[view].envelope == Envelope::kUpsert);
  }
}

}  // namespace keyfold
