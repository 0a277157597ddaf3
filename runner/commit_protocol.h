// Exactly once: saves checkpoints to the state folder, commits them with the output, and recovers from them.
//
// Kafka decides what happened. With every stage at rest, a checkpoint
//
//   1. appends the entries that changed, as blocks;
//   2. waits until the output is acknowledged;
//   3. appends a manifest, and syncs the file;
//   4. commits the output together with a progress record that names the checkpoint.
//
// A start loads the checkpoint that the progress record names, and discards what follows it. So a crash before 4 is as
// if the checkpoint had never begun, and a crash after it finds all that it needs on disk.
//
// Workers call write_block() at once, and check() may come during those or begin(). Every other call comes alone.
#pragma once

#include <functional>
#include <memory>

#include "engine/checkpoint.h"
#include "engine/plan.h"
#include "runner/recovery.h"

namespace keyfold {

class CommitProtocol final : public Checkpointer {
 public:
  CommitProtocol(StateFolder folder, std::unique_ptr<ProgressStore> progress, const Plan& plan,
                 const StateIdentity& identity);

  // One of these two comes first, once nothing can refuse the run. This gives `restore_block` the saved entries.
  [[nodiscard]] Timeline restore(const SavedCheckpoint& saved,
                                 const std::function<void(std::string_view)>& restore_block);
  // Discards any state.
  void start_afresh(std::vector<TopicMark> topics = {}, bool is_incomplete = false);

  [[nodiscard]] bool begin(std::uint64_t live_bytes) override;
  void write_block(std::string_view block) override { folder_.add_block(block); }
  void commit(const Checkpoint& checkpoint) override;
  void check() override { folder_.check_in_place(); }

  [[nodiscard]] bool has_committed() const { return commit_count_ > 0; }
  // After a DeliveryError; see ProgressStore.
  [[nodiscard]] bool abort() { return progress_->abort(); }

 private:
  void update_manifest(const Checkpoint& checkpoint, const TopicEnds& delivered);
  void crash_point(std::string_view point) const;

  StateFolder folder_;
  std::unique_ptr<ProgressStore> progress_;
  const Plan& plan_;
  Manifest manifest_;
  bool is_begun_ = false;
  std::uint64_t commit_count_ = 0;
};

}  // namespace keyfold
