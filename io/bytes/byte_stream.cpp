#include "io/bytes/byte_stream.h"

#include <fcntl.h>
#include <unistd.h>

#include <cerrno>

#include "engine/core/stop_signal.h"

namespace keyfold {
namespace {

class DescriptorStream final : public ByteStream {
 public:
  DescriptorStream(FileDescriptor file, std::string name, const StopSignal& stop)
      : file_(std::move(file)), name_(std::move(name)), stop_(stop) {
    // A larger pipe gives larger chunks. For anything else this fails, harmlessly.
    ::fcntl(file_.number(), F_SETPIPE_SZ, 1 << 20);
  }

  Result read(std::span<char> into, bool waits) override {
    while (stop_.wait_readable(file_.number(), waits ? StopSignal::kForever : std::chrono::milliseconds(0))) {
      const ssize_t size = ::read(file_.number(), into.data(), into.size());
      if (size >= 0) {
        position_ += static_cast<std::size_t>(size);
        return {static_cast<std::size_t>(size), size == 0};
      }
      if (errno != EINTR && errno != EAGAIN) throw_file_error("cannot read", name_);
    }
    return {};
  }

  [[nodiscard]] std::uint64_t stored_position() const override { return position_; }

 private:
  FileDescriptor file_;
  std::string name_;
  const StopSignal& stop_;
  std::uint64_t position_ = 0;
};

}  // namespace

std::unique_ptr<ByteStream> read_descriptor(FileDescriptor file, std::string name, const StopSignal& stop) {
  return std::make_unique<DescriptorStream>(std::move(file), std::move(name), stop);
}

}  // namespace keyfold
