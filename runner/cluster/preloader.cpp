#include "runner/cluster/preloader.h"

#include <cstdlib>
#include <future>

#include "io/state/state_file.h"

namespace keyfold {
namespace {

// A small file is replaced often, and each time would take a new engine.
std::uint64_t least_file_bytes() {
  // NOLINTNEXTLINE(concurrency-mt-unsafe): nothing sets any
  return std::getenv("KEYFOLD_PRELOAD_ALL") != nullptr ? 0 : 4 << 20;
}

}  // namespace

void Preloader::load(const FolderIndex& index, const Storage& storage, Digest definition, Engine& engine) {
  // After the first rehearsal, rows that wait for the next cannot be spilled.
  constexpr std::size_t kMaxUnrehearsedBytes = 16 << 20;
  const MirroredFile& file = index.files.front();
  if (file.size_bytes < least_file_bytes() || file.size_bytes == loaded_end_) return;
  if (std::exchange(file_id_, file.id) != file.id) {
    const std::optional<SavedCheckpoint> saved = find_checkpoint(storage, file.name, index.checkpoint);
    is_loadable_ = saved && saved->manifest.progress.checkpoint == index.checkpoint && !saved->has_store() &&
                   saved->format == kStateFormatVersion && saved->manifest.definition == definition;
  }
  if (!is_loadable_) return;
  const SavedCheckpoint range{.file = file.name, .end = file.size_bytes, .loaded_end = loaded_end_};
  // See Assembly::run() for the thread.
  std::async(std::launch::async, [&] {
    std::size_t unrehearsed_bytes = 0;
    read_blocks(storage, range, [&](std::string_view block) {
      engine.restore(block);
      unrehearsed_bytes += block.size();
      if (loaded_end_ > 0 && unrehearsed_bytes > kMaxUnrehearsedBytes) {
        engine.rehearse();
        unrehearsed_bytes = 0;
      }
    });
    engine.rehearse();
  }).get();
  loaded_end_ = file.size_bytes;
}

}  // namespace keyfold
