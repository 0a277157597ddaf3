// Makes chunks of what Chunk::copy() has written, on another machine. Owned by a source's reader.
#pragma once

#include <memory>
#include <string_view>

#include "engine/source.h"

namespace keyfold {

class CopyReader {
 public:
  virtual ~CopyReader() = default;
  [[nodiscard]] virtual std::unique_ptr<Chunk> read(std::string_view bytes) = 0;
  // Whether the source, when it starts again, sends the step that it had left open from its beginning.
  [[nodiscard]] virtual bool repeats_open_step() const { return false; }
};

}  // namespace keyfold
