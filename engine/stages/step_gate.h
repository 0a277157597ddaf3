// Releases one stage's incoming changes in step order, however the senders' threads were timed.
//
// Owned by that stage. A step is closed once every sender has closed it. Changes are released for
// closed steps and for the one after, which lets a long step stream through; within a step they
// come in sender order.
#pragma once

#include <cstdint>
#include <deque>
#include <vector>

#include "engine/run_context.h"
#include "engine/stages/exchange.h"

namespace keyfold {

class StepGate {
 public:
  StepGate(std::uint32_t sender_count, const RunContext& run) : senders_(sender_count), run_(run) {}

  void accept(Batch batch);
  [[nodiscard]] bool has_news() const { return has_news_; }
  [[nodiscard]] bool has_changes() const;
  // How many senders are furthest behind.
  [[nodiscard]] std::size_t slowest_count() const;
  // Replaces `ready` with the changes that can be applied now, and returns the closed step.
  [[nodiscard]] Step release(std::vector<Change>& ready);

 private:
  struct Sender {
    std::deque<Batch> batches;
    std::size_t taken = 0;  // Of the first batch.
    Step closed_step = kNoStep;
  };

  [[nodiscard]] Step closed_step() const;
  // False if it had to leave some for lack of room.
  bool take(Sender& sender, Step last_step, std::size_t max_ready, std::vector<Change>& ready);
  void sort_by_step(std::vector<Change>& ready);

  std::vector<Sender> senders_;
  const RunContext& run_;
  bool has_news_ = false;
  std::vector<std::size_t> positions_;
  std::vector<Change> sorted_;
};

}  // namespace keyfold
