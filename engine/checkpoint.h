// What the engine needs from whoever keeps its state.
//
// A checkpoint is taken between steps, with every stage at rest. It holds the tables' rows and what
// each view last sent; joins and documents are computed again from those. Whatever then differs
// from what was sent is exactly what an open coalescing window still owed. State that has outgrown memory is kept
// whole instead; see ShardStore.
#pragma once

#include <cstdint>
#include <set>
#include <string>
#include <string_view>
#include <vector>

#include "engine/source.h"

namespace keyfold {

inline constexpr const char* kAnyTable = "*";

// What has been learnt of a source, and must not be forgotten by a restart.
struct SourceMemory {
  bool has_steps = false;
  bool marks_transactions = false;
  std::vector<std::string> origins;  // By table: where its rows live. Empty until one has come.
  // These two say what a changed pipeline must read again.
  std::set<std::uint32_t> fed_tables{};
  std::set<std::string> ignored_tables{};  // Whose rows were left out. kAnyTable stands for more than are listed.
};

// Where the sequencer stands.
struct Timeline {
  std::uint64_t closed_step = 0;
  bool is_window_open = false;
  bool is_adopting = false;             // Output is held until caught up, and even a stop does not release it.
  bool prunes = false;                  // Once caught up, adopted keys that no source holds get a tombstone.
  bool has_skipped = false;             // A bad record, at any time.
  std::vector<SourceMemory> sources{};  // Empty in a new run.
  // A view sends nothing while it lacks rows that are on their way: until caught up, or until its tables are loaded.
  std::set<std::uint32_t> withheld_views{};
  std::set<std::uint32_t> loading_tables{};

  // The rest is not saved.
  enum class Restored : std::uint8_t {
    kRows,       // Operators are computed from them, as the last step again.
    kConverted,  // The same, and they must be saved anew.
    kOperators,  // The store has them all.
    kMigrated,   // Rows that may give other documents than were sent. That is a new step.
  };
  Restored restored = Restored::kRows;

  [[nodiscard]] bool is_settled() const { return !is_window_open && withheld_views.empty() && loading_tables.empty(); }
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

enum class Saving : std::uint8_t {
  kChanges,
  kEverything,
  kBeginCopy,  // The changes, and a first piece of a copy of everything.
  kContinueCopy,
  kSnapshot,  // The store, as it is at seal().
};

struct StateSize {
  std::uint64_t live_bytes = 0;  // About what kEverything would take.
  bool may_pause = true;         // No live change is waiting.
  bool is_spilled = false;
  bool needs_snapshot = false;
};

class Checkpointer {
 public:
  virtual ~Checkpointer() = default;
  // A checkpoint is these in turn. The stages are at rest up to seal(), and go on during commit().
  [[nodiscard]] virtual Saving begin(const StateSize& size) = 0;
  // These two are called by all workers at once. Blocks go back to Engine::restore() in the order of these calls.
  virtual void write_block(std::string_view block) = 0;
  virtual void write_copy(std::string_view block) = 0;
  virtual void seal(bool is_copy_whole) = 0;
  // Makes the blocks and the records written to the sink permanent together.
  virtual void commit(const Checkpoint& checkpoint) = 0;
  // Throws if what was saved is lost. Called now and then by the thread that commits, so an idle run fails too.
  virtual void check() {}
};

}  // namespace keyfold
