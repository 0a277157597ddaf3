// What a cluster's instances must agree on. It is kept in the progress topic, and changes only while none runs.
#pragma once

#include <optional>
#include <string>

#include "io/kafka/step_record.h"
#include "pipeline/planner.h"

namespace keyfold {

struct Charter {
  std::string epoch{};   // Random, and new with each change.
  std::string origin{};  // The epoch of the first start, or of the last rebuild.
  std::uint32_t slice_count = 1;
  Digest definition{};
  std::string record_types{};
  std::string summary{};
  DivisionFacts facts{};
  // These four are the flags that a slice with no state starts by.
  bool rebuilds = false;
  bool prunes = false;
  bool no_prune = false;
  bool no_adopt = false;
};

[[nodiscard]] std::string encode_charter(const Charter& charter);
// Nothing for no bytes. Throws RefusedState.
[[nodiscard]] std::optional<Charter> decode_charter(std::string_view bytes);

// An instance has met another charter than the one that it joined under.
struct CharterChanged : std::runtime_error {
  CharterChanged() : std::runtime_error("the cluster was migrated or rebuilt") {}
};

// What an instance works by, once it has been let in.
struct ClusterPlan {
  [[nodiscard]] StepStream stream_of(const SourcePlan& source, const RunOptions& options) const;

  Charter charter;
  InputPlan inputs;  // Those of the first slice.
  TopicFacts state_topic{};
};

}  // namespace keyfold
