// How far a source has read one topic, with what it takes to tell that the topic is still the same one.
#pragma once

#include <map>
#include <set>
#include <string>

#include "engine/source.h"
#include "io/kafka/change_event.h"
#include "io/kafka/witness.h"

namespace keyfold {

struct PartitionPosition {
  std::int64_t offset = 0;  // The next to read.
  Witness witness{};
  // When reading began or was last at the end. A tombstone that is still unread cannot have been removable before then.
  std::int64_t complete_at_ms = 0;
};

struct TopicPosition {
  std::map<std::int32_t, PartitionPosition> partitions;
  bool has_every_partition = false;  // That the topic had then. Format 1 does not.
  std::string id;
  // An older witness, which was checked after it was read. It shows a topic that was replaced under a running reader.
  std::int32_t anchor_partition = 0;
  Witness anchor;
  std::set<std::uint32_t> tables;  // That its records have gone to.
  Truncate truncate;               // The latest.
};

using TopicPositions = std::map<std::string, TopicPosition>;

[[nodiscard]] Position encode_topic_positions(const TopicPositions& topics);
[[nodiscard]] TopicPositions decode_topic_positions(std::string_view bytes);

}  // namespace keyfold
