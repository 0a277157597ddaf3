// The checkpoints in a state folder.
//
// It holds `state-N.log`, where N is the file's first checkpoint. Compaction begins a new file with a checkpoint of
// everything; the old one is removed only when that checkpoint has been committed. While live changes wait, everything
// is copied a piece at each checkpoint, and the changes go to both files.
//
// Once the state has spilled, the file follows a kept store, `store-N`, and compaction keeps the store again.
#pragma once

#include <cstdint>
#include <memory>
#include <optional>
#include <string>

#include "io/state/state_file.h"

namespace keyfold {

// The file that is to become a state file.
inline constexpr const char* kTemporaryName = "state.tmp";

// Empty if there is none.
[[nodiscard]] std::string latest_state_file(const Storage& storage);
// Whether the name is that of a state file or a kept store, finished or not.
[[nodiscard]] bool is_state_name(std::string_view name);
// Nothing if the folder has no checkpoint.
[[nodiscard]] std::optional<SavedCheckpoint> find_latest_checkpoint(const Storage& storage);
// The one that `progress` names, or nothing if the folder holds no committed state. Throws RefusedState if it holds
// other state.
[[nodiscard]] std::optional<SavedCheckpoint> find_committed_checkpoint(const Storage& storage,
                                                                       const std::optional<ProgressRecord>& progress);

class StateFolder {
 public:
  // A file may outgrow the live state by `slack_bytes` more than its share, so that a small one is seldom compacted.
  explicit StateFolder(Storage& storage, std::uint64_t slack_bytes = 64 << 10)
      : storage_(storage), slack_bytes_(slack_bytes) {}

  [[nodiscard]] const Storage& storage() const { return storage_; }

  // Discards all that came after the checkpoint; with none, all state.
  void continue_from(const std::optional<SavedCheckpoint>& checkpoint);
  // The next checkpoint does not build on the last.
  void begin_another_file() { writer_.reset(); }
  // Throws RefusedState if what it writes to can no longer be found by its name.
  void check_in_place() const;
  // From now on the state is refused, with this cause.
  void invalidate(std::string_view cause);

  // One checkpoint is these in turn; see Checkpointer.
  [[nodiscard]] Saving begin(const StateSize& size);
  void add_block(std::string_view block);
  void add_copy(std::string_view block) { next_writer_->add_block(block); }
  void seal(bool is_copy_whole, WorkingStore& store, std::uint64_t number);
  void add_manifest(const Manifest& manifest);
  void note_committed();

 private:
  [[nodiscard]] Saving choose(const StateSize& size) const;
  void remove_files_except(const std::string& kept);

  Storage& storage_;
  std::uint64_t slack_bytes_;
  std::unique_ptr<StateFileWriter> writer_;
  std::unique_ptr<StateFileWriter> next_writer_;  // Of the file that is to replace it.
  std::string file_name_;
  Saving saving_ = Saving::kChanges;
  bool is_new_file_ = false;
  std::uint64_t manifest_bytes_ = 0;
  std::uint64_t size_before_ = ~std::uint64_t{0};  // The last checkpoint.
};

}  // namespace keyfold
