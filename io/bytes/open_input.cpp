#include "io/bytes/open_input.h"

#include <fmt/core.h>

#include <array>

#include "engine/core/stop_signal.h"
#include "io/bytes/buffered_window.h"
#include "io/bytes/decoding_stream.h"
#include "io/bytes/mapped_window.h"
#include "io/errors.h"
#include "io/framing/lines.h"

namespace keyfold {
std::string input_name(const std::string& path) { return path == "-" ? "stdin" : path; }

std::unique_ptr<InputWindow> open_input(FileDescriptor file, const std::string& name, const StopSignal& stop) {
  if (std::shared_ptr<const MappedFile> mapping = map_if_plain_text(file, name))
    return std::make_unique<MappedWindow>(mapping);
  return std::make_unique<BufferedWindow>(decode_by_content(read_descriptor(std::move(file), name, stop)));
}

std::string read_text_file(const std::string& path) {
  const StopSignal never;
  const auto stream = decode_by_content(read_descriptor(FileDescriptor::open_to_read(path), path, never));
  std::string text;
  std::array<char, 1 << 14> block{};
  char previous = '\0';
  try {
    for (ByteStream::Result result; !(result = stream->read(block, true)).is_end;) {
      for (const char byte : std::span(block).first(result.size)) {
        if (byte != '\n' || previous != '\r') text += byte == '\r' ? '\n' : byte;
        previous = byte;
      }
    }
  } catch (const DamagedInput& damage) {
    throw std::runtime_error(fmt::format("{}: {}", path, damage.what()));
  }
  if (text.starts_with(kByteOrderMark)) text.erase(0, kByteOrderMark.size());
  return text;
}

}  // namespace keyfold
