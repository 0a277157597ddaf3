// Sends what a state folder has gained to its partition of the state topic; see FolderIndex.
//
// It stands between the commit protocol and the progress record, so the pieces are in the output's transaction.
#pragma once

#include <memory>

#include "io/state/folder_index.h"

namespace keyfold {

// A partition of the state topic, as the open transaction sees it.
class StateLog {
 public:
  virtual ~StateLog() = default;
  [[nodiscard]] virtual std::size_t piece_bytes() const = 0;
  // An empty value is a tombstone.
  virtual void put(std::string_view key, std::string_view value) = 0;
  // A transaction that nears its timeout may be committed in parts. What follows this is committed all at once.
  virtual void keep_rest_together() = 0;
  // Of the last record, once it is committed.
  [[nodiscard]] virtual std::int64_t last_offset() const = 0;
};

class MirrorWriter final : public ProgressStore {
 public:
  MirrorWriter(Storage& storage, std::unique_ptr<StateLog> log, std::unique_ptr<ProgressStore> progress)
      : storage_(storage), log_(std::move(log)), progress_(std::move(progress)) {}

  // Before the first commit: what the topic holds.
  void continue_from(FolderIndex index) { index_ = std::move(index); }

  void begin(Saving saving) override { is_copy_continued_ = saving == Saving::kContinueCopy; }
  [[nodiscard]] TopicEnds flush() override { return progress_->flush(); }
  void commit(const ProgressRecord& record) override;
  [[nodiscard]] bool abort() override { return progress_->abort(); }

 private:
  // Each of these three takes from `index_` the entries that it goes on with.
  [[nodiscard]] MirroredFile send_log(const std::string& name);
  void send_store(const std::string& name, std::vector<MirroredFile>& files);
  template <class IsIt>
  [[nodiscard]] MirroredFile take_or_begin(const std::string& name, IsIt is_it);
  void send_rest(MirroredFile& file, const Storage::Reader& reader);
  void send_tombstones();

  Storage& storage_;
  std::unique_ptr<StateLog> log_;
  std::unique_ptr<ProgressStore> progress_;
  FolderIndex index_;
  bool is_copy_continued_ = false;
  std::uint64_t sent_count_ = 0;  // In this commit.
};

}  // namespace keyfold
