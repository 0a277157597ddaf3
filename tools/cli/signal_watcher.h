// Turns SIGINT and SIGTERM into a clean stop. A second signal ends the process at once.
#pragma once

#include <thread>

#include "engine/core/stop_signal.h"
#include "io/bytes/file_descriptor.h"
#include "runner/stop_request.h"

namespace keyfold {

// Create it before any other thread, so that they all inherit the blocked signals.
class SignalWatcher {
 public:
  // While there is nothing to drain, a signal ends the process with `early_status`.
  SignalWatcher(StopRequest& stop, int early_status);
  ~SignalWatcher();

 private:
  void watch();

  StopRequest& stop_;
  int early_status_;
  FileDescriptor signals_;
  StopSignal done_;
  std::thread thread_;
};

}  // namespace keyfold
