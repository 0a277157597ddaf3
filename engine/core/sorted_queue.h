// Items that are added in any order and then taken in sorted order, a turn's worth at a time.
//
// Sorting millions at once would hold up a worker, so it sorts short runs and merges them as they are taken.
#pragma once

#include <algorithm>
#include <span>
#include <tuple>
#include <vector>

#include "engine/core/assert.h"
#include "engine/core/counted.h"
#include "engine/core/work_budget.h"

namespace keyfold {

template <class Item>
class SortedQueue {
 public:
  explicit SortedQueue(std::size_t run_size) : run_size_(run_size) {}

  void push(const Item& item) {
    KEYFOLD_ASSERT(sorted_count_ == 0, "nothing is added while the queue is being drained");
    items_.push_back(item);
  }
  [[nodiscard]] std::size_t size() const { return items_.size(); }
  // In the order added, until draining begins.
  [[nodiscard]] Item& operator[](std::size_t index) { return items_[index]; }
  [[nodiscard]] const Item& operator[](std::size_t index) const { return items_[index]; }

  // Calls `visit(upcoming)` for each item: that item, followed by some of those after it. True once the queue is empty.
  template <class Visit>
  [[nodiscard]] bool drain(WorkBudget& budget, Visit visit) {
    if (sorted_count_ == 0 && items_.size() <= run_size_) {
      ready_ = sort_next_run();
    } else if (!sort_runs(budget)) {
      return false;
    }
    do {
      for (; !ready_.empty(); ready_ = ready_.subspan(1), budget.spend()) {
        if (budget.is_spent()) return false;
        visit(ready_);
      }
    } while (!runs_.empty() && merge_some());
    items_.clear();
    sorted_count_ = 0;
    return true;
  }

  // Calls `visit(const Item&)` for all that are left, and gives their memory back.
  template <class Visit>
  void take_all(Visit visit) {
    WorkBudget endless(~std::size_t{0});
    std::ignore = drain(endless, [&](std::span<const Item> upcoming) { visit(upcoming.front()); });
    release_memory(items_);
  }

 private:
  using Run = std::span<const Item>;

  static bool starts_later(Run left, Run right) { return right.front() < left.front(); }

  Run sort_next_run() {
    const std::span run = std::span(items_).subspan(sorted_count_, std::min(run_size_, items_.size() - sorted_count_));
    if (!std::is_sorted(run.begin(), run.end())) std::sort(run.begin(), run.end());
    sorted_count_ += run.size();
    return run;
  }

  [[gnu::noinline]] bool sort_runs(WorkBudget& budget) {
    while (sorted_count_ < items_.size()) {
      if (budget.is_spent()) return false;
      runs_.push_back(sort_next_run());
      budget.spend(runs_.back().size());
      std::ranges::push_heap(runs_, starts_later);
    }
    return true;
  }

  [[gnu::noinline]] bool merge_some() {
    merged_.clear();
    while (!runs_.empty() && merged_.size() < run_size_) {
      std::ranges::pop_heap(runs_, starts_later);
      Run& run = runs_.back();
      do {
        merged_.push_back(run.front());
        run = run.subspan(1);
      } while (!run.empty() && !starts_later(run, runs_.front()));
      if (run.empty()) {
        runs_.pop_back();
      } else {
        std::ranges::push_heap(runs_, starts_later);
      }
    }
    ready_ = merged_;
    return !ready_.empty();
  }

  std::size_t run_size_;
  CountedVector<Item> items_;
  std::size_t sorted_count_ = 0;
  std::vector<Run> runs_;  // A heap, by first item.
  std::vector<Item> merged_;
  Run ready_;
};

}  // namespace keyfold
