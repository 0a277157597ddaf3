// Looks at the slot's lag and the tables' shapes every two seconds, on a thread and a connection of
// its own, so that it neither delays the reader nor waits for it.
#pragma once

#include <atomic>
#include <thread>

#include "engine/core/stop_signal.h"
#include "io/postgres/database.h"
#include "io/sources/source_context.h"

namespace keyfold {

class PgWatcher {
 public:
  PgWatcher(const PgDatabase& database, const SourceContext& context, std::string slot);
  ~PgWatcher();

  // Whether a shape may have changed, or looking failed, since the last call.
  [[nodiscard]] bool take_alarm() { return alarm_.load(std::memory_order_relaxed) && alarm_.exchange(false); }

 private:
  void watch();
  void look(PgConnection& connection);

  const PgDatabase& database_;
  SourceContext context_;
  std::string slot_;
  std::vector<std::pair<PgShape, std::vector<std::string>>> seen_;  // With the warnings.
  std::atomic<bool> alarm_{false};
  StopSignal done_;
  std::thread thread_;
};

}  // namespace keyfold
