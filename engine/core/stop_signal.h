// A one-way flag that threads can also wait for, alongside a file descriptor. Thread-safe.
#pragma once

#include <atomic>
#include <chrono>

namespace keyfold {

class StopSignal {
 public:
  static constexpr std::chrono::milliseconds kForever{-1};

  StopSignal();
  StopSignal(const StopSignal&) = delete;
  StopSignal& operator=(const StopSignal&) = delete;
  ~StopSignal();

  void raise();
  [[nodiscard]] bool is_raised() const { return is_raised_.load(); }
  // Readable once raised, for libraries that poll by themselves.
  [[nodiscard]] int descriptor() const { return descriptor_; }

  // Returns early when raised.
  void sleep(std::chrono::milliseconds duration) const;
  // True if `descriptor` became readable before the timeout or the signal.
  [[nodiscard]] bool wait_readable(int descriptor, std::chrono::milliseconds timeout) const;

 private:
  std::atomic<bool> is_raised_{false};
  int descriptor_;
};

}  // namespace keyfold
