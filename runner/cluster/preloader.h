// Gives a standby's engine each checkpoint's blocks as they come, so that a takeover has few left to load and compute.
#pragma once

#include "engine/engine.h"
#include "io/state/folder_index.h"

namespace keyfold {

class Preloader {
 public:
  // For a new engine.
  void reset() { *this = {}; }
  // Whether the engine has blocks of another file than this index's, which may be null.
  [[nodiscard]] bool is_stale(const FolderIndex* index) const {
    return loaded_end_ > 0 && (index == nullptr || index->files.front().id != file_id_);
  }
  // It passes over state that is small, has spilled, or is to be migrated.
  void load(const FolderIndex& index, const Storage& storage, Digest definition, Engine& engine);
  [[nodiscard]] std::uint64_t loaded_end() const { return loaded_end_; }

 private:
  std::uint64_t file_id_ = 0;
  bool is_loadable_ = false;
  std::uint64_t loaded_end_ = 0;
};

}  // namespace keyfold
