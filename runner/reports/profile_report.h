// Where a run's time went, for people: --profile.
#pragma once

#include <string>

#include "runner/reports/run_report.h"

namespace keyfold {

// One sentence.
[[nodiscard]] std::string name_bottleneck(const RunReport& report);

// The writes of the busiest shard, over those of the average one.
[[nodiscard]] double shard_skew(const Stats& stats);

void log_profile(const RunReport& report);

}  // namespace keyfold
