// Releases one stage's incoming changes in step order, however the senders' threads were timed.
//
// Owned by that stage. A step is closed once every sender has closed it. Changes are released for
// closed steps and for the one after, which lets a long step stream through; within a step they
// come in sender order.
#pragma once

#include <cstdint>
#include <deque>
#include <vector>

#include "engine/stages/stage.h"

namespace keyfold {

class StepGate {
 public:
  // `index` is its stage's operator's.
  StepGate(const ShardContext& context, std::uint32_t index);

  void accept(Batch batch);
  void rewind();
  [[nodiscard]] bool has_news() const;
  [[nodiscard]] bool has_changes() const;
  // How many senders are furthest behind.
  [[nodiscard]] std::size_t slowest_count() const;
  // Replaces `ready` with the changes that can be applied now, and returns the closed step.
  [[nodiscard]] Step release(std::vector<Change>& ready);

 private:
  struct Sender {
    std::deque<Batch> batches;
    std::size_t taken = 0;  // Of the first batch.
    std::uint64_t batch_count = 0;
    Step closed_step = kNoStep;
  };
  // An input that every shard sends to.
  struct SharedInput {
    const Frontier* frontier;
    std::size_t first_sender;
    Step closed_step = kNoStep;  // By all its senders.
  };

  void follow(SharedInput& input);
  [[nodiscard]] Step closed_step() const;
  // False if it had to leave some for lack of room.
  bool take(Sender& sender, Step last_step, std::size_t max_ready, std::vector<Change>& ready);
  void sort_by_step(std::vector<Change>& ready);

  std::vector<Sender> senders_;
  std::vector<SharedInput> shared_inputs_;
  const RunContext& run_;
  const std::uint32_t shard_;
  bool has_news_ = false;
  std::vector<std::size_t> positions_;
  std::vector<Change> sorted_;
};

}  // namespace keyfold
