// Wakes a follower when a file is written or a folder gets a new entry, through inotify.
//
// Only a shortcut: where inotify is missing, used up or blind (network file systems), the wait times out.
#pragma once

#include <chrono>
#include <map>
#include <set>
#include <string>

#include "io/bytes/file_descriptor.h"

namespace keyfold {

class StopSignal;

class FileWatcher {
 public:
  struct Events {
    bool has_new_entry = false;
    bool has_new_folder = false;
    std::set<std::string> written_paths{};
  };

  FileWatcher();

  void watch_folder(const std::string& folder);
  // Replaces the file watched before.
  void watch_file(int descriptor);
  // What happened in the watched folders.
  [[nodiscard]] Events wait(std::chrono::milliseconds timeout, const StopSignal& stop);

 private:
  FileDescriptor inotify_;
  int file_watch_ = -1;
  std::map<int, std::string> folders_;  // By watch.
};

}  // namespace keyfold
