// Whether a source topic can still be read from a saved position. Nothing here changes anything.
//
// Each function gives the cause in words, or nothing if all is well.
#pragma once

#include <optional>
#include <string>

#include "io/kafka/topic_position.h"
#include "io/kafka/topic_selection.h"

namespace keyfold {

class SourceTopicChecks {
 public:
  SourceTopicChecks(const KafkaSettings& settings, KafkaAdmin& admin, Slice partitions)
      : settings_(settings), admin_(admin), slice_(partitions) {}

  // It is another topic of the same name.
  [[nodiscard]] std::string find_replacement(const std::string& topic, std::uint32_t partition_count,
                                             const TopicPosition& saved);
  [[nodiscard]] std::string find_replacement(const std::string& topic, std::int32_t partition, Witness witness);
  // Records after the position have been deleted.
  [[nodiscard]] std::string find_expired(const std::string& topic, std::uint32_t partition_count,
                                         const TopicPosition& saved);
  // Compaction may have removed tombstones after the position.
  [[nodiscard]] std::string find_missed_deletes(const std::string& topic, const TopicPosition& saved);
  // Records have been deleted from its start, other than by compaction.
  [[nodiscard]] std::string find_trimmed(const std::string& topic, std::uint32_t partition_count);

  // Nothing unless the topic is known to be compacted.
  [[nodiscard]] std::optional<std::chrono::milliseconds> tombstone_retention(const std::string& topic);
  [[nodiscard]] RecordFetcher& fetcher();

 private:
  // Empty if the broker does not tell us.
  [[nodiscard]] std::string setting(const std::string& topic, const std::string& name);

  const KafkaSettings& settings_;
  KafkaAdmin& admin_;
  const Slice slice_;
  std::optional<RecordFetcher> fetcher_;
  std::map<std::string, Properties> topic_settings_;
};

// With their partition counts. Throws if one that is named does not exist.
[[nodiscard]] std::map<std::string, std::uint32_t> find_topics(KafkaAdmin& admin, const TopicSelection& selection);

}  // namespace keyfold
