// Takes over topics that already have records, so that only the net difference is sent.
#pragma once

#include <optional>
#include <vector>

#include "engine/engine.h"
#include "io/kafka/admin.h"
#include "io/rows/table_spec.h"
#include "io/state/topic_mark.h"

namespace keyfold {

struct TopicToAdopt {
  std::uint32_t view;
  std::optional<KeyFormat> key_format;  // Nothing if the input brings its own keys, of either kind.
  // Otherwise the engine has rows already, and only the records after the topic's mark are read.
  bool is_fresh = true;
  bool is_ours = false;  // So a key that has no row gets a tombstone.
};

// Gives the engine each key's latest digest, and `marks` each partition's last record. False if the topics have no
// records. Throws for a topic that cannot have come from its view: going on would leave two values for one key.
[[nodiscard]] bool adopt_topics(const KafkaSettings& settings, const KafkaAdmin& admin, const Plan& plan,
                                const std::vector<TopicToAdopt>& topics, Engine& engine, std::vector<TopicMark>& marks);
// Throws as that would, but looks only at a few records, and waits for no open transaction.
void sample_topics(const KafkaSettings& settings, const KafkaAdmin& admin, const Plan& plan,
                   const std::vector<TopicToAdopt>& topics);

// Nothing if the topic has no committed record.
[[nodiscard]] std::optional<std::string> fetch_some_key(const KafkaSettings& settings, const std::string& topic,
                                                        std::uint32_t partition_count);

}  // namespace keyfold
