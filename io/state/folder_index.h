// A state folder as a partition of a cluster's state topic holds it: *pieces* of files, and an *index* of those files.
//
//   key ID/N    the file's id, the piece's place in it, its bytes
//   key index   the checkpoint, and the name, id and size of each file that it needs
//
// Files only grow, so a commit sends what was added to them, and then the index. A file that is no longer needed gets
// tombstones. Nothing depends on a reader seeing those.
#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <vector>

#include "io/state/progress_store.h"

namespace keyfold {

inline constexpr std::string_view kIndexKey = "index";
inline constexpr const char* kCachedIndexName = "mirror";

struct MirroredFile {
  std::string name;
  std::uint64_t id = 0;
  std::uint64_t size_bytes = 0;
  std::uint64_t piece_count = 0;
  std::uint64_t fingerprint = 0;
};

struct FolderIndex {
  [[nodiscard]] bool is_of(const ProgressRecord& record) const {
    return lineage == record.lineage && checkpoint == record.checkpoint;
  }

  std::string lineage{};
  std::uint64_t checkpoint = 0;
  std::vector<MirroredFile> files{};    // The state file is the first.
  std::vector<MirroredFile> garbage{};  // Pieces that have yet to get their tombstones.
};

// Of a file's last bytes.
[[nodiscard]] std::uint64_t fingerprint_of(std::string_view bytes);
[[nodiscard]] std::string encode_index(const FolderIndex& index);
// Throws RefusedState.
[[nodiscard]] FolderIndex decode_index(std::string_view bytes);

// A folder remembers the index that its files came up to, and where the topic has that record.
struct CachedIndex {
  FolderIndex index;
  std::int64_t offset = 0;
};

// The files must have been synced. This need not be.
void save_cached_index(Storage& storage, const CachedIndex& cached);
// Nothing unless the folder still has every file.
[[nodiscard]] std::optional<CachedIndex> load_cached_index(const Storage& storage);
void forget_cached_index(Storage& storage);

}  // namespace keyfold
