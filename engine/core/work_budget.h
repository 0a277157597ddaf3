// How much a stage may still do in one turn, before the worker's other stages get theirs.
//
// The unit is about one row. A loop looks before each item and pays after it, so every turn gets something done.
#pragma once

#include <cstddef>

namespace keyfold {

class WorkBudget {
 public:
  explicit WorkBudget(std::size_t limit) : limit_(limit) {}

  void spend(std::size_t units = 1) { spent_ += units; }
  // A large document costs as much as many rows.
  void spend_bytes(std::size_t size_bytes) { spent_ += size_bytes / 1024; }
  [[nodiscard]] bool is_spent() const { return spent_ >= limit_; }
  [[nodiscard]] bool is_untouched() const { return spent_ == 0; }

  // Calls `visit(index)` from `next` up to `end`. False if it had to stop; `next` is then where to go on.
  template <class Visit>
  [[nodiscard]] bool walk(std::size_t& next, std::size_t end, Visit visit) {
    for (; next < end; ++next, spend()) {
      if (is_spent()) return false;
      visit(next);
    }
    return true;
  }

 private:
  std::size_t limit_;
  std::size_t spent_ = 0;
};

}  // namespace keyfold
