// A private folder for what a run spills, which goes with the run. Made at first use. Thread-safe.
#pragma once

#include <filesystem>
#include <memory>
#include <mutex>

#include "engine/store.h"
#include "io/bytes/file_descriptor.h"

namespace keyfold {

class ScratchFolder {
 public:
  // In a state folder that the caller has locked, or if that is empty, under TMPDIR.
  explicit ScratchFolder(std::filesystem::path state_folder);
  ScratchFolder(const ScratchFolder&) = delete;
  ScratchFolder& operator=(const ScratchFolder&) = delete;
  ~ScratchFolder();

  [[nodiscard]] const std::filesystem::path& path();
  [[nodiscard]] std::unique_ptr<Tape> make_tape();

 private:
  void make_temporary();

  const std::filesystem::path state_folder_;
  std::mutex mutex_;
  std::filesystem::path path_;
  FileDescriptor lock_;
};

}  // namespace keyfold
