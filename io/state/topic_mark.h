// What an output topic is known by, so that another of the same name is not taken for it.
#pragma once

#include <cstdint>
#include <string>
#include <vector>

namespace keyfold {

// The last record that keyfold sent to a partition, or adopted from it.
struct PartitionEnd {
  std::uint64_t offset = 0;  // One past it; 0 for none.
  std::uint64_t hash = 0;    // As a Witness has it; 0 if not known.
  bool is_value = false;     // Known to be no tombstone, so only a later record of its key lets compaction take it.
};

// By view and partition.
using TopicEnds = std::vector<std::vector<PartitionEnd>>;

struct TopicMark {
  std::string name;
  std::vector<PartitionEnd> ends;  // By partition; none on standard output.
  std::string id{};                // Kafka's own, if we can learn it.
};

// Keeps the later of each pair.
inline void advance_ends(std::vector<PartitionEnd>& ends, const std::vector<PartitionEnd>& others) {
  for (std::size_t partition = 0; partition < others.size(); ++partition) {
    if (others[partition].offset > ends[partition].offset) ends[partition] = others[partition];
  }
}

}  // namespace keyfold
