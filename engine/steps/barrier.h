// A point between steps at which every shard comes to rest: for a checkpoint, or the run's end.
//
// The sequencer sends it after all earlier rounds, and sends nothing more until it is released. Once all shards have
// arrived, each saves. They then go on while the checkpoint is committed, but hold their records back until that is
// done.
#pragma once

#include <atomic>
#include <cstdint>

#include "engine/checkpoint.h"

namespace keyfold {

struct Barrier {
  Timeline timeline;
  bool is_final = false;
  bool saves = false;
  bool may_pause = false;
  Saving saving = Saving::kChanges;  // Set by the last to arrive.
  std::atomic<std::uint32_t> shards_to_come{0};
  std::atomic<std::uint32_t> shards_to_save{0};
  std::atomic<bool> is_copy_whole{true};
  std::atomic<std::uint64_t> changed_bytes{0};
  std::atomic<std::uint64_t> replay_bytes{0};

  enum class Phase : std::uint8_t { kArriving, kSaving, kReleased, kCommitted };
  std::atomic<Phase> phase{Phase::kArriving};
};

}  // namespace keyfold
