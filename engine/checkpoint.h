// What the engine needs from whoever keeps its state.
//
// A checkpoint is taken between steps, with every stage at rest. It holds the tables' rows and what
// each view last sent; joins and documents are computed again from those. Whatever then differs
// from what was sent is exactly what an open coalescing window still owed.
#pragma once

#include <cstdint>
#include <string>
#include <string_view>
#include <vector>

#include "engine/source.h"

namespace keyfold {

// What has been learnt of a source, and must not be forgotten by a restart.
struct SourceMemory {
  bool has_steps = false;
  bool marks_transactions = false;
  std::vector<std::string> origins;  // By table: where its rows live. Empty until one has come.
};

// Where the sequencer stands.
struct Timeline {
  std::uint64_t closed_step = 0;
  bool is_window_open = false;
  bool is_adopting = false;             // Output is held until caught up, and even a stop does not release it.
  bool prunes = false;                  // Once caught up, adopted keys that no source holds get a tombstone.
  bool has_skipped = false;             // A bad record, at any time.
  std::vector<SourceMemory> sources{};  // Empty in a new run.
};

// What a checkpoint holds besides its blocks.
struct Checkpoint {
  struct TableSize {
    std::uint64_t keys;
    std::uint64_t bytes;
  };

  Timeline timeline;
  std::vector<Position> positions{};  // By source.
  std::vector<TableSize> tables{};
};

class Checkpointer {
 public:
  virtual ~Checkpointer() = default;
  // True asks for all state, of about `live_bytes`; false for what changed since the last checkpoint.
  [[nodiscard]] virtual bool begin(std::uint64_t live_bytes) = 0;
  // Called by all workers at once. Blocks go back to Engine::restore() in the order of these calls.
  virtual void write_block(std::string_view block) = 0;
  // Makes the blocks and the records written to the sink permanent together.
  virtual void commit(const Checkpoint& checkpoint) = 0;
  // Throws if what was saved is lost. Called now and then by the thread that commits, so an idle run fails too.
  virtual void check() {}
};

}  // namespace keyfold
