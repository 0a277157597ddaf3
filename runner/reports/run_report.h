// What a run did: the closing summary, and the JSON report of --stats.
#pragma once

#include <cstdint>
#include <map>
#include <string>
#include <string_view>

#include "engine/plan.h"
#include "engine/stats.h"

namespace keyfold {

struct RunReport {
  const Plan& plan;
  const Stats& stats;
  std::string_view name;
  std::string_view outcome;  // done, stopped, bad_input, prune_refused or failed.
  double seconds;
  std::map<std::string, std::uint64_t, std::less<>> warning_counts;
};

void log_summary(const RunReport& report);
[[nodiscard]] std::string report_as_json(const RunReport& report);

}  // namespace keyfold
