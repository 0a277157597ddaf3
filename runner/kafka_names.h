// What a pipeline's own things are called in Kafka. No name holds a slash, so no two pipelines share one.
#pragma once

#include <string>

#include "pipeline/run_options.h"

namespace keyfold {

[[nodiscard]] inline std::string group_of(const RunOptions& options) { return "keyfold-" + options.name; }
// The first slice has that of a single machine, so each fences the other.
[[nodiscard]] inline std::string transactional_id_of(const RunOptions& options, std::uint32_t slice) {
  return group_of(options) + (slice == 0 ? "" : '/' + std::to_string(slice));
}
[[nodiscard]] inline std::string progress_topic_of(const RunOptions& options) { return "_keyfold-" + options.name; }
[[nodiscard]] inline std::string state_topic_of(const RunOptions& options) {
  return progress_topic_of(options) + "-state";
}
[[nodiscard]] inline std::string steps_topic_of(const RunOptions& options) {
  return progress_topic_of(options) + "-steps";
}

[[nodiscard]] inline TopicRequest own_topic(const RunOptions& options, std::string name, std::uint32_t partitions) {
  return {std::move(name), partitions, options.replication, {}, !options.no_create_topics};
}

}  // namespace keyfold
