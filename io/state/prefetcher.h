// Reads keys ahead of the workers, on threads of its own, so that their waits for the disk overlap. Thread-safe.
//
// A read that finds its block in memory only costs more that way. So while reads are fast, it takes just a sample.
#pragma once

#include <atomic>
#include <condition_variable>
#include <deque>
#include <functional>
#include <mutex>
#include <string>
#include <thread>
#include <vector>

namespace keyfold {

class Prefetcher {
 public:
  // `read` must not throw.
  explicit Prefetcher(std::function<void(const std::string&)> read);
  ~Prefetcher();

  void ask(std::string_view key);

 private:
  void serve();

  const std::function<void(const std::string&)> read_;
  std::atomic<int> slowness_{0};  // Above 0 while enough reads wait for the disk.
  std::mutex mutex_;
  std::condition_variable asked_;
  std::deque<std::string> keys_;
  bool is_stopped_ = false;
  std::vector<std::jthread> threads_;
};

}  // namespace keyfold
