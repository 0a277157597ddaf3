// Whole, valid steps on their way from the sequencer to every shard's tables.
#pragma once

#include <cstdint>
#include <memory>
#include <vector>

#include "engine/steps/barrier.h"
#include "engine/steps/credits.h"
#include "engine/steps/decoded_chunk.h"

namespace keyfold {

// Records [first_record, end_record) of one chunk.
struct Segment {
  std::shared_ptr<DecodedChunk> chunk;
  std::uint32_t first_record = 0;
  std::uint32_t end_record = 0;
  std::uint64_t first_ordinal = 0;  // Added to an op's ordinal, it orders the op within the run.
};

struct Round {
  enum class Command : std::uint8_t {
    kNone,
    kReplayRows,  // Pass on the rows that were restored.
    kPrune,
    kWithhold,  // Only what `withheld_views` says.
  };

  std::uint32_t source = 0;
  std::vector<Segment> segments;
  // Steps up to this one get no further ops. Only a coalescing window stays open across rounds.
  Step closed_step = kNoStep;
  Command command = Command::kNone;  // After the segments.
  Step command_step = kNoStep;
  std::vector<bool> withheld_views;  // From that step on. Empty for no change.
  std::shared_ptr<Barrier> barrier;  // After both.
  std::vector<Credit> credits;
  bool has_long_step = false;  // One of many chunks.
  bool is_paced = false;       // It has no credit, and the sequencer waits for it to be applied.
  bool is_rehearsal = false;   // A replay that sends nothing; see StageGraph::rehearse().
};

}  // namespace keyfold
