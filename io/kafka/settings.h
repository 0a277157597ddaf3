// How to reach Kafka, and what to do about topics that are missing.
#pragma once

#include <cstdint>
#include <map>
#include <optional>
#include <string>

namespace keyfold {

using Properties = std::map<std::string, std::string>;

struct KafkaSettings {
  std::string brokers;
  Properties properties;  // librdkafka's.
  std::size_t read_ahead_bytes = std::size_t{256} << 20;
};

struct TopicRequest {
  std::string name;
  std::optional<std::uint32_t> partitions;  // These three only if it has to be created.
  std::optional<std::uint32_t> replication;
  Properties properties;
  bool may_create = true;
};

struct TopicFacts {
  std::uint32_t partitions = 0;
  std::size_t max_batch_bytes = 1'048'588;  // Kafka's default, for when we may not ask.
  std::int64_t max_ahead_ms = INT64_MAX;    // How far a record's time may be from the broker's.
  std::int64_t max_behind_ms = INT64_MAX;
};

}  // namespace keyfold
