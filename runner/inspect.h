// Looks at saved state without taking its lock, and so also beside a running instance.
#pragma once

#include <string>

#include "pipeline/planner.h"

namespace keyfold {

struct Inspection {
  std::string text;
  bool is_refused = false;
};

// What a start with --migrate would do.
[[nodiscard]] Inspection describe_migration(const Pipeline& pipeline, const RunOptions& options,
                                            const InputPlan& inputs);
// A key's document as of the last commit, and the rows that it is made of; or why there is none.
[[nodiscard]] std::string explain_key(const Pipeline& pipeline, const RunOptions& given, const std::string& topic,
                                      const std::string& key);

}  // namespace keyfold
