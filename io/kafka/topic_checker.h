// Tells whether an output topic is still the one that a TopicMark was taken of. Owned by one thread.
//
// It goes by the topic's id where there is one, by the partitions' ends, which never move back, and by the last records
// sent, which are at their offsets unless compaction or retention took them. Without the Read permission it leaves
// out the records.
#pragma once

#include <optional>
#include <set>

#include "io/kafka/witness.h"
#include "io/state/topic_mark.h"

namespace keyfold {

class TopicChecker {
 public:
  enum class Sighting : std::uint8_t { kFound, kExpired, kGone, kHidden };

  TopicChecker(const KafkaSettings& settings, KafkaAdmin& admin) : settings_(settings), admin_(admin) {}

  // These three throw LostTopic, and fill in what the mark lacks.
  // The whole check, before a run. True if another writer has added records since.
  [[nodiscard]] bool check(TopicMark& mark);
  void check_id(TopicMark& mark);
  Sighting check_record(TopicMark& mark, std::size_t partition);
  // Throws LostTopic. Gives the partition's end now.
  [[nodiscard]] std::uint64_t check_end(const TopicMark& mark, std::size_t partition) const;

  // Whether a committed record lies at or after the offset.
  [[nodiscard]] bool has_record_from(const std::string& topic, std::size_t partition, std::uint64_t offset);

 private:
  [[nodiscard]] RecordFetcher& fetcher();
  [[nodiscard]] KafkaMessage fetch(const std::string& topic, std::size_t partition, std::uint64_t offset);

  const KafkaSettings& settings_;
  KafkaAdmin& admin_;
  std::optional<RecordFetcher> fetcher_;
  std::set<std::string> unreadable_;
};

[[nodiscard]] bool is_gone(KafkaAdmin& admin, const std::string& topic);
[[nodiscard]] std::string describe_deleted(const std::string& topic);
void warn_of_other_writer(const std::string& topic);

}  // namespace keyfold
