#include "io/files/file_watcher.h"

#include <fmt/core.h>
#include <sys/inotify.h>
#include <unistd.h>

#include <array>
#include <cstring>

#include "engine/core/stop_signal.h"

namespace keyfold {

FileWatcher::FileWatcher() : inotify_(::inotify_init1(IN_NONBLOCK | IN_CLOEXEC)) {}

void FileWatcher::watch_folder(const std::string& folder) {
  const int watch = ::inotify_add_watch(inotify_.number(), folder.c_str(),
                                        IN_CREATE | IN_MOVED_TO | IN_MODIFY | IN_CLOSE_WRITE | IN_ONLYDIR);
  if (watch >= 0) folders_[watch] = folder;
}

void FileWatcher::watch_file(int descriptor) {
  ::inotify_rm_watch(inotify_.number(), file_watch_);
  file_watch_ = ::inotify_add_watch(inotify_.number(), fmt::format("/proc/self/fd/{}", descriptor).c_str(), IN_MODIFY);
}

FileWatcher::Events FileWatcher::wait(std::chrono::milliseconds timeout, const StopSignal& stop) {
  Events events;
  if (!stop.wait_readable(inotify_.number(), timeout)) return events;
  std::array<char, 1 << 16> bytes;
  const ssize_t size = ::read(inotify_.number(), bytes.data(), bytes.size());
  inotify_event event{};
  for (ssize_t offset = 0; offset < size; offset += static_cast<ssize_t>(sizeof event + event.len)) {
    std::memcpy(&event, bytes.data() + offset, sizeof event);
    if ((event.mask & (IN_ISDIR | IN_Q_OVERFLOW)) != 0) events.has_new_folder = true;
    if ((event.mask & (IN_CREATE | IN_MOVED_TO | IN_Q_OVERFLOW)) != 0) {
      events.has_new_entry = true;
    } else if ((event.mask & IN_IGNORED) != 0) {
      folders_.erase(event.wd);
    } else if (const auto folder = folders_.find(event.wd); folder != folders_.end() && event.len > 0) {
      events.written_paths.insert(folder->second + '/' + (bytes.data() + offset + sizeof event));
    }
  }
  return events;
}

}  // namespace keyfold
