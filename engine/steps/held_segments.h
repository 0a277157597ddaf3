// The chunks of a step that is still open, in order. Owned by one StepAssembler.
//
// Once they take too much memory, they are *stowed* on a tape. The first stays, since shards may be reading the steps
// before it. So does the last that has records, since the next chunk may need what it deletes.
#pragma once

#include <deque>
#include <memory>
#include <optional>

#include "engine/state/shard_store.h"
#include "engine/steps/round.h"

namespace keyfold {

class HeldSegments {
 public:
  HeldSegments(ShardStore& store, std::size_t limit_bytes) : store_(store), limit_bytes_(limit_bytes) {}

  [[nodiscard]] bool empty() const { return held_.empty(); }
  [[nodiscard]] bool has_stowed() const { return stowed_count_ > 0; }
  [[nodiscard]] const Segment& front() const { return held_.front().segment; }
  // Null if none has any.
  [[nodiscard]] const Segment* last_with_records() const;

  void push(Segment segment);
  [[nodiscard]] Segment take_front();
  // Drops all from this record on.
  void cut_at(const DecodedChunk& chunk, std::uint32_t record);
  void never_report_applied() const;

 private:
  struct Held {
    Segment segment;
    std::optional<Tape::Place> place{};
  };

  void stow(Held& held);

  ShardStore& store_;
  const std::size_t limit_bytes_;
  std::deque<Held> held_;
  std::size_t size_bytes_ = 0;  // With those that are stowed.
  std::size_t stowed_count_ = 0;
  std::unique_ptr<Tape> tape_;
};

}  // namespace keyfold
