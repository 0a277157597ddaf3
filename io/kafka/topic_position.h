// How far a source has read one topic, with what it takes to tell that the topic is still the same one.
#pragma once

#include <map>
#include <set>
#include <string>

#include "engine/source.h"
#include "engine/steps/log_position.h"
#include "io/kafka/witness.h"

namespace keyfold {

// A truncate goes to one partition of its topic. The others' records are before or after it by their place in the log.
struct Truncate {
  std::string table{};  // Empty for none.
  LogPosition position{};
  std::int64_t time_ms = 0;
};

// A change's place in commit order.
struct CommitOrder {
  std::int64_t end_offset = -1;          // Of its transaction's END.
  std::array<std::uint64_t, 3> place{};  // These two within the transaction.
  std::uint64_t total_order = 0;
  friend auto operator<=>(const CommitOrder&, const CommitOrder&) = default;
};

struct PartitionPosition {
  std::int64_t offset = 0;  // The next to read.
  Witness witness{};
  // When reading began or was last at the end. A tombstone that is still unread cannot have been removable before then.
  std::int64_t complete_at_ms = 0;
  CommitOrder last_change{};  // With a transaction topic.
};

struct TopicPosition {
  std::map<std::int32_t, PartitionPosition> partitions;
  bool has_every_partition = false;  // That the topic had then. Format 1 does not.
  std::string id;
  // An older witness, which was checked after it was read. It shows a topic that was replaced under a running reader.
  std::int32_t anchor_partition = 0;
  Witness anchor;
  std::set<std::uint32_t> tables;  // That its records have gone to.
  bool has_ignored_rows = false;   // Of other tables. Format 1 does not say, so it may have.
  Truncate truncate;               // The latest.
};

using TopicPositions = std::map<std::string, TopicPosition>;

[[nodiscard]] Position encode_topic_positions(const TopicPositions& topics);
[[nodiscard]] TopicPositions decode_topic_positions(std::string_view bytes);

}  // namespace keyfold
