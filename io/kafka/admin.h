// Finds, creates, describes and deletes topics, and describes groups.
#pragma once

#include <chrono>
#include <optional>
#include <set>
#include <string>
#include <vector>

#include "io/kafka/client.h"

namespace keyfold {

struct GroupMemberFacts {
  std::string client_id;
  std::set<std::uint32_t> partitions;  // None during a rebalance.
};

class KafkaAdmin {
 public:
  // Connects; throws if no broker answers within `patience`.
  KafkaAdmin(const KafkaSettings& settings, std::chrono::seconds patience);

  // Creates the topic if it is missing and that is allowed. An existing topic's settings stand.
  [[nodiscard]] TopicFacts prepare(const TopicRequest& request);
  // Nothing if there is no such topic.
  [[nodiscard]] std::optional<std::uint32_t> partition_count(
      const std::string& topic, std::chrono::milliseconds timeout = std::chrono::seconds(15));
  // Of every topic that we may see.
  [[nodiscard]] std::map<std::string, std::uint32_t> partition_counts(
      std::chrono::milliseconds timeout = std::chrono::seconds(15));
  // The first offset and the end, counting the records of open transactions.
  [[nodiscard]] std::pair<std::int64_t, std::int64_t> offsets(const std::string& topic, std::int32_t partition) const {
    return client_.query_offsets(topic, partition);
  }
  // The topic's settings. Empty if the broker does not tell us.
  [[nodiscard]] Properties describe(const std::string& topic);
  // What a topic made again under the same name does not share. Empty before librdkafka 2.3 or Kafka 2.8, and if the
  // broker does not tell us.
  [[nodiscard]] std::string topic_id(const std::string& topic);

  // False if there was no such topic.
  bool remove(const std::string& topic);
  void trim(const std::string& topic, std::int32_t partition, std::int64_t first_kept);
  // In the order of their client ids.
  [[nodiscard]] std::vector<GroupMemberFacts> list_members(const std::string& group);

 private:
  [[nodiscard]] KafkaObject<rd_kafka_event_t> await_result(std::string_view what);
  void create(const TopicRequest& request);
  [[nodiscard]] KafkaObject<rd_kafka_AdminOptions_t> options(rd_kafka_admin_op_t operation) const;

  KafkaClient client_;
  KafkaObject<rd_kafka_queue_t> results_;
};

}  // namespace keyfold
