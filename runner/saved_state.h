// What a start makes of the checkpoint that it goes on from: as it is, migrated, or converted from format 1.
#pragma once

#include <optional>

#include "runner/commit_protocol.h"
#include "runner/migration/migration.h"
#include "runner/output_topics.h"

namespace keyfold {

class SavedState {
 public:
  // These refuse the run by throwing RefusedState, and change nothing. What they are given must outlive this.
  SavedState(const Storage& storage, SavedCheckpoint checkpoint, const Pipeline& pipeline, const RunOptions& options,
             const InputPlan& inputs);
  void require_migration_allowed() const;
  void check_topics(const OutputTopics& topics);
  void resume(Sources sources, bool is_trial = false) const;

  // Null if the state is taken as it is.
  [[nodiscard]] const Migration* migration() const { return migration_ ? &*migration_ : nullptr; }
  // Why a migration cannot be done or finished, with what the sources now hold.
  [[nodiscard]] std::vector<std::string> list_refusals(Sources sources) const;

  // `is_ahead` is the progress record's.
  [[nodiscard]] Timeline restore(const Plan& plan, const OutputTopics& topics, bool is_ahead, Engine& engine,
                                 CommitProtocol& commits);
  // By view.
  [[nodiscard]] const std::vector<TopicMark>& marks() const { return manifest_.topics; }

 private:
  void recall_topics(const Plan& plan, const OutputTopics& topics, bool is_ahead, Engine& engine);

  const Storage& storage_;
  const SavedCheckpoint checkpoint_;
  const RunOptions& options_;
  const InputPlan& inputs_;
  std::optional<Migration> migration_;
  Manifest manifest_;        // As the run goes on from it.
  PipelineSummary summary_;  // That manifest's.
  std::vector<std::string> shared_topics_;
};

}  // namespace keyfold
