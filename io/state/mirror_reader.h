// Keeps a state folder equal to what a partition of the state topic holds; see FolderIndex. Owned by one thread.
//
// A new file grows under a name of its own. The folder's state is touched only once an index has all its files.
// Compaction may have taken pieces of an old index, which is then passed over.
#pragma once

#include <map>
#include <memory>

#include "io/state/folder_index.h"

namespace keyfold {

class MirrorReader {
 public:
  explicit MirrorReader(Storage& storage);

  // Where to read the topic from.
  [[nodiscard]] std::int64_t first_offset() const { return cached_ ? cached_->offset : 0; }
  // It is to be given the topic from its beginning.
  void start_over();
  void take(std::string_view key, std::string_view value, std::int64_t offset);
  // So that the next reader can go on from here.
  void save();

  // That the folder has. Null if no index has come, or the last one lacked something.
  [[nodiscard]] const FolderIndex* index() const { return is_current_ && cached_ ? &cached_->index : nullptr; }

 private:
  struct File {
    std::string name;
    std::uint64_t size_bytes = 0;
    bool is_synced = true;
  };

  void add_piece(std::string_view value);
  void install(const FolderIndex& index);
  void move_files(const FolderIndex& index);
  void rename(File& file, const std::string& name);

  Storage& storage_;
  std::optional<CachedIndex> cached_;
  bool is_current_ = false;
  bool is_saved_ = true;
  std::map<std::uint64_t, File> files_;  // By id.
  std::unique_ptr<Storage::Writer> writer_;
  std::uint64_t written_id_ = 0;
};

}  // namespace keyfold
