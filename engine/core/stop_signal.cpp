#include "engine/core/stop_signal.h"

#include <poll.h>
#include <sys/eventfd.h>
#include <unistd.h>

#include <algorithm>
#include <array>
#include <cerrno>
#include <limits>
#include <system_error>
#include <tuple>

namespace keyfold {

StopSignal::StopSignal() : descriptor_(::eventfd(0, EFD_CLOEXEC)) {
  if (descriptor_ < 0) throw std::system_error(errno, std::generic_category(), "eventfd");
}

StopSignal::~StopSignal() { ::close(descriptor_); }

void StopSignal::raise() {
  if (!is_raised_.exchange(true)) ::eventfd_write(descriptor_, 1);
}

void StopSignal::sleep(std::chrono::milliseconds duration) const { std::ignore = wait_readable(-1, duration); }

bool StopSignal::wait_readable(int descriptor, std::chrono::milliseconds timeout) const {
  std::array<pollfd, 2> watched{{{descriptor, POLLIN, 0}, {descriptor_, POLLIN, 0}}};
  const auto timeout_ms = static_cast<int>(std::min<std::int64_t>(timeout.count(), std::numeric_limits<int>::max()));
  while (::poll(watched.data(), watched.size(), timeout_ms) < 0) {
    if (errno != EINTR) throw std::system_error(errno, std::generic_category(), "poll");
  }
  return watched[0].revents != 0 && watched[1].revents == 0;
}

}  // namespace keyfold
