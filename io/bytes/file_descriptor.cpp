#include "io/bytes/file_descriptor.h"

#include <fcntl.h>
#include <fmt/core.h>
#include <poll.h>
#include <unistd.h>

#include <algorithm>
#include <cerrno>
#include <system_error>

namespace keyfold {
namespace {

FileDescriptor open_file(const std::string& path, int flags) {
  FileDescriptor file(::open(path.c_str(), flags | O_CLOEXEC, 0666));
  if (!file) throw_file_error("cannot open", path);
  return file;
}

}  // namespace

void throw_file_error(std::string_view what, std::string_view name) {
  const int error = errno;
  throw std::system_error(error, std::generic_category(), fmt::format("{} {}", what, name));
}

FileDescriptor::~FileDescriptor() {
  if (number_ >= 0) ::close(number_);
}

FileDescriptor FileDescriptor::open_to_read(const std::string& path) {
  if (path != "-") return open_file(path, O_RDONLY | O_NONBLOCK);
  FileDescriptor file(::fcntl(STDIN_FILENO, F_DUPFD_CLOEXEC, 0));
  if (!file) throw_file_error("cannot read", "standard input");
  return file;
}

FileDescriptor FileDescriptor::open_to_append(const std::string& path) {
  return open_file(path, O_WRONLY | O_CREAT | O_APPEND);
}

FileDescriptor FileDescriptor::open_to_replace(const std::string& path) {
  return open_file(path, O_WRONLY | O_CREAT | O_TRUNC);
}

FileDescriptor FileDescriptor::duplicate() const {
  FileDescriptor copy(::fcntl(number_, F_DUPFD_CLOEXEC, 0));
  if (!copy) throw_file_error("cannot open", "another file");
  return copy;
}

std::string FileDescriptor::read_at(std::uint64_t offset, std::size_t size) const {
  std::string bytes(size, '\0');
  bytes.resize(
      static_cast<std::size_t>(std::max<ssize_t>(::pread(number_, bytes.data(), size, static_cast<off_t>(offset)), 0)));
  return bytes;
}

void FileDescriptor::sync(std::string_view name) const {
  if (::fdatasync(number_) != 0) throw_file_error("cannot write to", name);
}

void write_all(int descriptor, std::string_view bytes, std::string_view name) {
  while (!bytes.empty()) {
    const ssize_t written = ::write(descriptor, bytes.data(), bytes.size());
    if (written >= 0) {
      bytes.remove_prefix(static_cast<std::size_t>(written));
    } else if (errno == EAGAIN) {  // Whoever shares the descriptor made it non-blocking.
      pollfd writable{descriptor, POLLOUT, 0};
      ::poll(&writable, 1, -1);
    } else if (errno != EINTR) {
      throw_file_error("cannot write to", name);
    }
  }
}

}  // namespace keyfold
