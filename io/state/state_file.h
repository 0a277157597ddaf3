// One file of a state folder: a checkpoint of everything, then checkpoints of what changed.
//
//   file    "keyfold-state", the format version (4 bytes), frames
//   frame   XXH3-64 of the rest, plus the version less 1 (8 bytes), payload size (8 bytes), kind (1 byte), payload
//
// A checkpoint is block frames and then a manifest frame. Numbers are little-endian.
#pragma once

#include <atomic>
#include <cstdint>
#include <functional>
#include <mutex>
#include <optional>
#include <string>

#include "io/state/manifest.h"
#include "io/state/storage.h"

namespace keyfold {

// The kept store that a file's blocks change, if it has one: store-N for state-N.log.
[[nodiscard]] std::string store_name_of(const std::string& file);

using OnBlock = std::function<void(std::string_view)>;

// Where a checkpoint ends.
struct SavedCheckpoint {
  [[nodiscard]] bool has_store() const { return manifest.store_layout != Digest{}; }

  Manifest manifest;
  std::string file;
  std::uint64_t end = 0;
  std::uint32_t format = kStateFormatVersion;  // The file's.
  std::uint64_t loaded_end = 0;                // A standby has had the blocks before this, and they are left out.
};

// The file's checkpoint of this number, or else its last that is whole and valid, if any.
// Throws if a later keyfold wrote it.
[[nodiscard]] std::optional<SavedCheckpoint> find_checkpoint(const Storage& storage, const std::string& file,
                                                             std::uint64_t number);
void read_blocks(const Storage& storage, const SavedCheckpoint& checkpoint, const OnBlock& on_block);

class StateFileWriter {
 public:
  // Appends after the first `size` bytes, and discards the rest. 0 begins a file.
  StateFileWriter(Storage& storage, std::string name, std::uint64_t size);

  // Thread-safe.
  void add_block(std::string_view block);
  // Returns once the checkpoint is on disk.
  void add_manifest(const Manifest& manifest);
  void sync();
  // Returns once the new name is on disk.
  void rename(std::string name);
  [[nodiscard]] std::uint64_t size() const { return size_; }

 private:
  void add_frame(char kind, std::string_view payload);

  Storage& storage_;
  std::string name_;
  std::unique_ptr<Storage::Writer> file_;
  std::mutex mutex_;
  std::uint64_t size_;
  std::atomic<std::uint64_t> unsynced_bytes_{0};
  std::string last_manifest_;
};

}  // namespace keyfold
