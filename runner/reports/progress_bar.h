// While it lives, shows on the terminal how far a run is, how fast it goes and how long is left.
#pragma once

#include <deque>
#include <string>
#include <thread>

#include "engine/core/stop_signal.h"
#include "engine/core/stopwatch.h"
#include "engine/stats.h"
#include "io/sources/source_context.h"

namespace keyfold {

class ProgressBar {
 public:
  ProgressBar(const Stats& stats, const std::deque<ReadProgress>& progress);
  ~ProgressBar();

 private:
  void show();
  [[nodiscard]] std::string line(double records_per_second) const;

  const Stats& stats_;
  const std::deque<ReadProgress>& progress_;
  Stopwatch watch_;
  StopSignal done_;
  std::thread thread_;
};

}  // namespace keyfold
