#include "io/files/file_watcher.h"

#include <fmt/core.h>
#include <sys/inotify.h>
#include <unistd.h>

#include <array>
#include <cstring>
#include <filesystem>

#include "engine/core/stop_signal.h"

namespace keyfold {

FileWatcher::FileWatcher() : inotify_(::inotify_init1(IN_NONBLOCK | IN_CLOEXEC)) {}

void FileWatcher::watch_folder_of(const std::string& path) const {
  const std::filesystem::path folder = std::filesystem::path(path).parent_path();
  ::inotify_add_watch(inotify_.number(), folder.empty() ? "." : folder.c_str(),
                      IN_CREATE | IN_MOVED_TO | IN_CLOSE_WRITE | IN_ONLYDIR);
}

void FileWatcher::watch_file(int descriptor) {
  ::inotify_rm_watch(inotify_.number(), file_watch_);
  file_watch_ = ::inotify_add_watch(inotify_.number(), fmt::format("/proc/self/fd/{}", descriptor).c_str(), IN_MODIFY);
}

bool FileWatcher::wait(std::chrono::milliseconds timeout, const StopSignal& stop) const {
  if (!stop.wait_readable(inotify_.number(), timeout)) return false;
  std::array<char, 4096> events;
  const ssize_t size = ::read(inotify_.number(), events.data(), events.size());
  bool has_folder_changed = false;
  inotify_event event{};
  for (ssize_t offset = 0; offset < size; offset += static_cast<ssize_t>(sizeof event + event.len)) {
    std::memcpy(&event, events.data() + offset, sizeof event);
    has_folder_changed = has_folder_changed || event.wd != file_watch_;
  }
  return has_folder_changed;
}

}  // namespace keyfold
