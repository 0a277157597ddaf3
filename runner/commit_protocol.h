// Exactly once: saves checkpoints to the state folder, commits them with the output, and recovers from them.
//
// Kafka decides what happened. A checkpoint
//
//   1. with every stage at rest, appends the entries that changed, as blocks;
//   2. waits until the output is acknowledged;
//   3. appends a manifest, and syncs the file;
//   4. commits the output together with a progress record that names the checkpoint.
//
// A start loads the checkpoint that the progress record names, and discards what follows it. So a crash before 4 is as
// if the checkpoint had never begun, and a crash after it finds all that it needs on disk.
//
// Workers write blocks at once, and check() may come during that or begin(). Every other call comes alone.
#pragma once

#include <memory>

#include "engine/checkpoint.h"
#include "engine/plan.h"
#include "runner/recovery.h"

namespace keyfold {

class CommitProtocol final : public Checkpointer {
 public:
  CommitProtocol(StateFolder folder, std::unique_ptr<ProgressStore> progress, WorkingStore& store, const Plan& plan,
                 const StateIdentity& identity);

  // The store that the checkpoint has kept is of this very plan, so no row need be read.
  [[nodiscard]] bool can_resume_store(const SavedCheckpoint& saved) const;
  // One of these three comes first, once nothing can refuse the run. This gives `restore_block` what the store lacks.
  [[nodiscard]] Timeline resume_store(const SavedCheckpoint& saved, const OnBlock& restore_block);
  // Once the engine has been given the saved entries. `manifest` is the checkpoint's, or one that it was migrated to.
  [[nodiscard]] Timeline continue_from(const SavedCheckpoint& saved, const Manifest& manifest);
  // Discards any state.
  void start_afresh(std::vector<TopicMark> topics = {}, bool is_incomplete = false);

  [[nodiscard]] Saving begin(const StateSize& size) override;
  void write_block(std::string_view block) override { folder_.add_block(block); }
  void write_copy(std::string_view block) override { folder_.add_copy(block); }
  void seal(bool is_copy_whole) override;
  void commit(const Checkpoint& checkpoint) override;
  void check() override { folder_.check_in_place(); }

  [[nodiscard]] bool has_committed() const { return commit_count_ > 0; }
  // After a DeliveryError; see ProgressStore.
  [[nodiscard]] bool abort() { return progress_->abort(); }

 private:
  void take_over(const SavedCheckpoint& saved, const Manifest& manifest);
  void update_manifest(const Checkpoint& checkpoint, const TopicEnds& delivered);
  void crash_point(std::string_view point) const;

  StateFolder folder_;
  std::unique_ptr<ProgressStore> progress_;
  WorkingStore& store_;
  const Plan& plan_;
  const Digest store_layout_;
  Manifest manifest_;
  bool is_begun_ = false;
  std::uint64_t commit_count_ = 0;
};

}  // namespace keyfold
