// Tells an event stream from JSON by how it starts.
#pragma once

#include <cstddef>
#include <optional>

#include "io/bytes/input_window.h"

namespace keyfold {

// For an input that arrives in pieces: it goes on from where it had looked.
class SseSniffer {
 public:
  // Whether an input that starts with these bytes is an event stream rather than JSON. Nothing if it
  // takes more bytes to tell; call again once the window has grown.
  [[nodiscard]] std::optional<bool> look(const Window& start);

 private:
  std::size_t position_ = 0;
  int line_count_ = 0;
  bool is_mid_line_ = false;
};

[[nodiscard]] inline std::optional<bool> looks_like_sse(const Window& start) { return SseSniffer().look(start); }

}  // namespace keyfold
