// What passes between shards, and the narrow interface that carries it.
#pragma once

#include <atomic>
#include <cstdint>
#include <memory>
#include <variant>
#include <vector>

#include "engine/core/row.h"
#include "engine/steps/input_event.h"
#include "engine/steps/round.h"

namespace keyfold {

// Decoded chunks go here to be put in order.
inline constexpr std::uint32_t kSequencerShard = 0;

// A stored row's stable name: its shard, and its number in that shard's table.
struct RowId {
  std::uint32_t shard = 0;
  std::uint32_t number = 0;
  friend auto operator<=>(const RowId&, const RowId&) = default;
};

struct Change {
  enum class Kind : std::uint8_t {
    kAddParent,     // To a join: row `id` wants the matches of `row`'s match value.
    kRemoveParent,  // To a join.
    kPutChild,      // To any but a document stage: `row` is new, or replaces the one in its place.
    kEraseChild,    // Likewise.
    kSetRow,        // To a document stage: row `id` is now `row`, or gone.
    kSetFragment,   // To a document stage: the matches of row `id` in the join at `input` are now `row`'s value, or
                    // none.
    kDeleteKey,     // To a root document stage: a source has deleted or hidden `row`'s key, which the table lacks.
    kPrune,         // To a root document stage.
    kWithhold,      // To a root document stage: send nothing from this step on,
    kRelease,       // until this one.
  };
  Step step = kNoStep;
  std::uint64_t ordinal = 0;  // Of the op behind it: orders a step's records.
  std::uint64_t match_hash = 0;
  Row row;
  RowId id;
  std::uint32_t input = 0;  // Among the receiver's.
  Kind kind = Kind::kSetRow;
};

// The bytes that one stage has sent and its receivers have yet to take.
struct Backlog {
  std::atomic<std::size_t> size_bytes{0};
  std::size_t limit_bytes = 0;
  std::uint32_t shard = 0;  // The sender's, woken when the backlog falls under the limit.
};

struct Batch {
  std::uint32_t stage = 0;      // Its operator.
  std::uint32_t sender = 0;     // Among that stage's senders.
  Step closed_step = kNoStep;   // This sender has nothing more for steps up to this one.
  std::vector<Change> changes;  // In step order.
  std::size_t size_bytes = 0;
  std::shared_ptr<Backlog> backlog;
};

using Message = std::variant<std::shared_ptr<Round>, Batch, InputEvent>;

class Exchange {
 public:
  virtual ~Exchange() = default;
  // Never blocks, and wakes nobody. Messages from one shard to another arrive in the order sent.
  virtual void send(std::uint32_t from_shard, std::uint32_t to_shard, Message message) = 0;
  // Something that a stage of this shard was waiting for has happened. It also takes all that it has been sent.
  virtual void wake(std::uint32_t shard) = 0;
  // Whether a chunk has been read that is yet to be sent to the sequencer.
  [[nodiscard]] virtual bool is_decoding() const = 0;
};

}  // namespace keyfold
