// Back-pressure on readers: a fixed number of chunks may be between a reader and the tables.
//
// Thread-safe. Only readers wait here; workers never do, so no cycle can deadlock.
#pragma once

#include <condition_variable>
#include <cstddef>
#include <memory>
#include <mutex>

namespace keyfold {

class Credits;

struct ReturnCredit {
  void operator()(Credits* credits) const;
};

// Goes back when destroyed.
using Credit = std::unique_ptr<Credits, ReturnCredit>;

class Credits {
 public:
  explicit Credits(std::size_t count) : count_(count) {}

  // Waits for a credit. Empty once closed.
  [[nodiscard]] Credit acquire();
  void close();
  [[nodiscard]] std::size_t in_use() const;

 private:
  friend ReturnCredit;

  const std::size_t count_;
  mutable std::mutex mutex_;
  std::condition_variable returned_;
  std::size_t in_use_ = 0;
  bool is_closed_ = false;
};

}  // namespace keyfold
