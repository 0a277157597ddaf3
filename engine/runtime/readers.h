// The reader threads: finite sources one after another, then the live ones side by side.
#pragma once

#include <atomic>
#include <exception>
#include <functional>
#include <memory>
#include <span>
#include <thread>

#include "engine/core/stop_signal.h"
#include "engine/runtime/worker_pool.h"
#include "engine/steps/credits.h"

namespace keyfold {

// Thread-safe. It numbers everything that goes to the sequencer, and ends with kEndOfRun.
class Readers {
 public:
  // `credits` must outlive the workers, whose queues may still hold some.
  Readers(std::span<const std::unique_ptr<Source>> sources, Credits& credits, WorkerPool& workers, Store& store,
          Stats& stats)
      : sources_(sources),
        credits_(credits),
        workers_(workers),
        store_(store),
        stats_(stats),
        sources_behind_(sources.size()) {}

  void start(std::function<void(std::exception_ptr)> on_failure);
  void stop();
  void join() {
    if (thread_.joinable()) thread_.join();
  }
  void mark(InputEvent::Kind kind, std::uint32_t source = 0, std::uint32_t table = 0);

  [[nodiscard]] bool is_stopped() const { return stop_.is_raised(); }
  [[nodiscard]] bool is_caught_up() const { return sources_behind_ == 0; }

 private:
  class SourceIntake;

  void read_all();
  void read(std::uint32_t source);

  std::span<const std::unique_ptr<Source>> sources_;
  Credits& credits_;
  WorkerPool& workers_;
  Store& store_;
  Stats& stats_;
  std::function<void(std::exception_ptr)> on_failure_;
  StopSignal stop_;
  std::atomic<std::uint64_t> next_number_{0};
  std::atomic<std::size_t> sources_behind_;
  std::thread thread_;
};

}  // namespace keyfold
