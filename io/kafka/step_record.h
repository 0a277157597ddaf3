// A record of a cluster's steps topic, through which a source that allows one reader reaches every slice.
//
// Its key names the *stream*: one source, since the last rebuild. A stream's records are numbered without gaps.
#pragma once

#include <cstdint>
#include <string>
#include <string_view>

#include "engine/core/wire.h"

namespace keyfold {

struct StepRecord {
  enum class Kind : std::uint8_t {
    kStart,       // The source has started again.
    kFreshStart,  // The same, and it will send all its rows. A slice with no position begins here.
    kChunkPart,
    kChunk,         // With the parts before it.
    kBeginLoading,  // These two have a table's name.
    kEndLoading,
    kBehind,  // These three end each transaction, and have the charter's epoch.
    kCaughtUp,
    kEnded,
  };

  void put(ByteBuffer& out) const {
    put_number(out, number);
    put_number(out, static_cast<std::uint64_t>(kind));
    out.append(bytes);
  }
  [[nodiscard]] static StepRecord read(WireReader in) {
    return {in.number(), static_cast<Kind>(in.number()), in.rest()};
  }

  std::uint64_t number;
  Kind kind;
  std::string_view bytes;
};

struct StepStream {
  std::string topic;
  std::string name;
  std::string epoch;
};

}  // namespace keyfold
