// One numbered position in the run's input. A single sequence numbers those of all sources.
#pragma once

#include <cstdint>
#include <memory>

#include "engine/steps/credits.h"
#include "engine/steps/decoded_chunk.h"

namespace keyfold {

struct InputEvent {
  enum class Kind : std::uint8_t {
    kChunk,
    kEndOfSource,
    kCaughtUp,
    kEndOfWindow,
    kCheckpoint,
    kBeginLoading,
    kEndLoading,
    kEndOfRun,
  };

  std::uint64_t number = 0;
  Kind kind = Kind::kChunk;
  std::uint32_t source = 0;
  std::shared_ptr<DecodedChunk> chunk;
  Credit credit;
  std::uint32_t table = 0;  // That is loaded.
  bool is_of_live_source = false;
};

}  // namespace keyfold
