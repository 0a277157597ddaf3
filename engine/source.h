// How input enters the engine.
#pragma once

#include <cstdint>
#include <memory>
#include <string>
#include <string_view>

#include "engine/core/hash.h"
#include "engine/core/row.h"
#include "engine/store.h"

namespace keyfold {

class ByteBuffer;
class ChunkBuilder;
class StopSignal;

// A run of whole records, not yet parsed.
class Chunk {
 public:
  virtual ~Chunk() = default;
  // Called once, by any worker, in any order. Bad input goes into `out`; an exception fails the run.
  virtual void decode(std::uint32_t worker, ChunkBuilder& out) = 0;
  // In place of that, for a source that is read once for several engines: appends what they need to decode it. `out`
  // gets no record, and an OnApplied that moves the source past the whole chunk.
  virtual void copy(ByteBuffer& /*bytes*/, ChunkBuilder& out) { decode(0, out); }
};

// A source's way into the engine. Used from that source's reader thread only.
class Intake {
 public:
  virtual ~Intake() = default;
  // Waits for a credit. False, with the chunk dropped, once the run is stopping.
  [[nodiscard]] virtual bool submit(std::unique_ptr<Chunk> chunk) = 0;
  // A live source has reached the end that it had at the start.
  virtual void report_caught_up() = 0;
  // Asks for a checkpoint after what has been submitted, ahead of the usual interval.
  virtual void request_checkpoint() = 0;
  // Between steps. The views that read a table send nothing from the first of these to the second, even across a
  // restart. So its rows may come in many steps, among those of other tables.
  virtual void begin_loading(std::uint32_t table) = 0;
  virtual void end_loading(std::uint32_t table) = 0;
  // For input that must wait, and may not fit in memory.
  [[nodiscard]] virtual std::unique_ptr<Tape> make_tape() = 0;
  // A source that waits for input also waits for this.
  [[nodiscard]] virtual const StopSignal& stop_signal() const = 0;
};

struct Position {
  std::string bytes;
  std::string description;  // For people.
};

class Source {
 public:
  virtual ~Source() = default;
  // Finite sources are read one after another; then the live ones, each on its own thread.
  [[nodiscard]] virtual bool is_live() const { return false; }
  // Returns at the end of the input or when the run is stopping. After an exception, what was
  // submitted is still delivered, and then the run fails.
  virtual void read(Intake& intake) = 0;

  // Where to resume so that exactly the applied steps are left out. A source learns which those are
  // from its chunks' OnApplied; this is called only while none of those can run.
  [[nodiscard]] virtual Position position() const { return {}; }
  // Such a position is now permanent. Called at any time, even after read() has returned.
  virtual void note_committed(std::string_view /*position*/) {}
  // One of these two comes before read(). Either may refuse by throwing.
  virtual void resume(std::string_view /*position*/) {}
  virtual void start_afresh() {}
  // Before a rebuild or a migration: what is visibly gone, so that reading again would not give it. Empty if nothing
  // is. The old position is empty without state. `kept` has those of its parts that are not read again. It changes
  // nothing.
  [[nodiscard]] virtual std::string describe_loss(std::string_view /*old_position*/, std::string_view /*kept*/) {
    return {};
  }
};

enum class PartialRow : std::uint8_t {
  kOmitsFields,      // Fields it lacks keep their stored value.
  kHasPlaceholders,  // Fields that hold a placeholder keep their stored value.
  kHasGaps,          // The same for another marker, but with no stored value the field is left out.
};

// How a log's old row compares with a stored one, from the closest.
enum class Likeness : std::uint8_t {
  kSame,
  kAgrees,   // In the fields that it has, which are not all.
  kUnclear,  // It differs only where it may hold a filler.
  kOther,
};

struct CompletedRow {
  Row row;
  bool has_placeholders = false;  // Still.
};

// What change logs need done to rows, which takes parsing that the engine cannot do. All workers call it at once, each
// with its own number.
class RowPatcher {
 public:
  virtual ~RowPatcher() = default;
  // There may be no stored row, or in its place a log's old row, which may have fillers.
  [[nodiscard]] virtual CompletedRow complete(std::uint32_t worker, std::uint32_t table, PartialRow kind,
                                              const Row& partial, const Row& stored, bool is_old_row) = 0;
  [[nodiscard]] virtual Likeness compare(std::uint32_t worker, std::string_view old_row, const Row& stored) = 0;
  // The digest of the stored row's values for the fields of `example`. Zero if it lacks one.
  [[nodiscard]] virtual Digest identify(std::uint32_t worker, std::string_view example, const Row& stored) = 0;
};

}  // namespace keyfold
