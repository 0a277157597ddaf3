#include "runner/cluster/preloader.h"

#include <future>

#include "io/state/state_file.h"

namespace keyfold {

void Preloader::load(const FolderIndex& index, const Storage& storage, Digest definition, Engine& engine) {
  // A small file is replaced often, and each time would take a new engine.
  constexpr std::uint64_t kLeastBytes = 4 << 20;
  const MirroredFile& file = index.files.front();
  if (file.size_bytes < kLeastBytes || file.size_bytes == loaded_end_) return;
  if (std::exchange(file_id_, file.id) != file.id) {
    const std::optional<SavedCheckpoint> saved = find_checkpoint(storage, file.name, index.checkpoint);
    is_loadable_ = saved && saved->manifest.progress.checkpoint == index.checkpoint && !saved->has_store() &&
                   saved->format == kStateFormatVersion && saved->manifest.definition == definition;
  }
  if (!is_loadable_) return;
  const SavedCheckpoint range{.file = file.name, .end = file.size_bytes, .loaded_end = loaded_end_};
  // See Assembly::run() for the thread.
  std::async(std::launch::async, [&] {
    read_blocks(storage, range, [&engine](std::string_view block) { engine.restore(block); });
  }).get();
  loaded_end_ = file.size_bytes;
}

}  // namespace keyfold
