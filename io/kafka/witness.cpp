#include "io/kafka/witness.h"

#include <fmt/core.h>

#include "engine/core/hash.h"
#include "engine/core/stopwatch.h"

namespace keyfold {
namespace {

// Fetches from one partition while it lives.
class PartitionFetch {
 public:
  PartitionFetch(const KafkaClient& client, const std::string& topic, std::int32_t partition, std::int64_t offset)
      : topic_(client.topic(topic)), partition_(partition) {
    client.refresh_metadata(topic_.get());  // Otherwise it may wait a second for librdkafka's own look-up.
    if (rd_kafka_consume_start(topic_.get(), partition, offset) != 0)
      throw std::runtime_error(fmt::format("cannot read topic {}: {}", topic, rd_kafka_err2str(rd_kafka_last_error())));
  }
  PartitionFetch(const PartitionFetch&) = delete;
  PartitionFetch& operator=(const PartitionFetch&) = delete;
  ~PartitionFetch() { rd_kafka_consume_stop(topic_.get(), partition_); }

  [[nodiscard]] KafkaMessage next() const { return KafkaMessage(rd_kafka_consume(topic_.get(), partition_, 100)); }

 private:
  KafkaObject<rd_kafka_topic_t> topic_;
  std::int32_t partition_;
};

}  // namespace

Witness witness_of(std::int64_t offset, std::string_view key, std::optional<std::string_view> value) {
  constexpr std::uint64_t kOddMultiplier = 0x9E3779B97F4A7C15;
  return {offset, (hash_of(key) * kOddMultiplier) + (value ? hash_of(*value) : 0)};
}

Witness witness_of(const rd_kafka_message_t& message) {
  return witness_of(message.offset, key_of(message),
                    message.payload == nullptr ? std::nullopt : std::optional(value_of(message)));
}

PartitionEnd end_after(const rd_kafka_message_t& message) {
  return {static_cast<std::uint64_t>(message.offset) + 1, witness_of(message).hash, message.payload != nullptr};
}

RecordFetcher::RecordFetcher(const KafkaSettings& settings)
    : client_(RD_KAFKA_CONSUMER, settings, {},
              {{"isolation.level", "read_committed"},
               {"enable.partition.eof", "true"},
               {"enable.auto.commit", "false"},
               {"enable.auto.offset.store", "false"},
               {"auto.offset.reset", "error"},
               {"fetch.wait.max.ms", "1"},
               {"fetch.error.backoff.ms", "20"}}) {}

KafkaMessage RecordFetcher::fetch(const std::string& topic, std::int32_t partition, std::int64_t offset) {
  constexpr std::chrono::seconds kPatience{15};
  // Past an open transaction, a fetch would get neither a record nor the end.
  if (const auto [first, end] = offsets(topic, partition); offset < first || offset >= end) return nullptr;
  const PartitionFetch fetching(client_, topic, partition, offset);
  rd_kafka_resp_err_t error = RD_KAFKA_RESP_ERR__TIMED_OUT;
  for (const Stopwatch watch; watch.elapsed() < kPatience; rd_kafka_poll(client_.handle(), 0)) {
    KafkaMessage message = fetching.next();
    if (!message) continue;
    error = message->err;
    if (error == RD_KAFKA_RESP_ERR_NO_ERROR) return message;
    if (error == RD_KAFKA_RESP_ERR__PARTITION_EOF || error == RD_KAFKA_RESP_ERR__AUTO_OFFSET_RESET ||
        error == RD_KAFKA_RESP_ERR_OFFSET_OUT_OF_RANGE) {
      return nullptr;
    }
    if (error == RD_KAFKA_RESP_ERR_TOPIC_AUTHORIZATION_FAILED)
      throw ReadDenied(fmt::format("cannot read topic {}: {}", topic, rd_kafka_err2str(error)));
  }
  throw_kafka_error("cannot read topic " + topic, error);
}

}  // namespace keyfold
