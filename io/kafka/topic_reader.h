// Reads every partition of some topics, `read_committed`, with no consumer group. Owned by one thread.
//
// A partition's end is found uncommitted. A committed reader's own end is the first open transaction,
// behind which lie committed records, and Kafka closes a transaction only after confirming its commit.
#pragma once

#include <chrono>
#include <condition_variable>
#include <cstdint>
#include <deque>
#include <map>
#include <mutex>
#include <optional>
#include <string>
#include <vector>

#include "engine/core/stopwatch.h"
#include "engine/slice.h"
#include "io/kafka/admin.h"

namespace keyfold {

using KafkaMessage = KafkaObject<rd_kafka_message_t>;

[[nodiscard]] inline std::string_view key_of(const rd_kafka_message_t& message) {
  return {static_cast<const char*>(message.key), message.key_len};
}
[[nodiscard]] inline std::string_view value_of(const rd_kafka_message_t& message) {
  return {static_cast<const char*>(message.payload), message.len};
}

class TopicReader {
 public:
  // It stays where it is while the reader lives.
  struct Partition {
    std::int64_t next_offset = 0;
    std::int64_t initial_end = 0;
    bool is_caught_up = false;
    bool is_held_up = false;  // By an open transaction, short of initial_end.
    bool is_at_end = false;
    bool starts_trimmed = false;  // Reading began at its first offset, and that was not 0.
    KafkaObject<rd_kafka_queue_t> queue{};
    bool is_read = true;
    std::vector<KafkaMessage> batch{};  // Out of the queue and not yet given out. The next is last.
  };

  // Connects; throws if no broker answers within `patience`.
  // With `separate_count`, about so many partitions each have their own queue, for next_in(). Otherwise use next().
  TopicReader(const KafkaSettings& settings, const KafkaAdmin& admin, std::chrono::seconds patience,
              std::size_t separate_count = 0);
  ~TopicReader();

  // Starts on the partitions that it is not reading yet: at the given offsets, else at the beginning. Those of other
  // slices seem empty.
  void read_partitions(const std::string& topic, std::uint32_t partition_count,
                       const std::map<std::int32_t, std::int64_t>& offsets = {}, Slice slice = {});
  // One partition alone, from its beginning if it no longer has the offset. False then.
  bool read_partition(const std::string& topic, std::uint32_t partition, std::int64_t offset);
  // Null if nothing came in time. Throws if records have been lost or may not be read.
  [[nodiscard]] KafkaMessage next(std::chrono::milliseconds timeout);
  // The same without waiting.
  [[nodiscard]] KafkaMessage next_in(Partition& partition);
  [[nodiscard]] Partition& partition(const std::string& topic, std::size_t number) {
    return topics_.at(topic).partitions.at(number);
  }
  // Returns early if an empty queue has got something since the ticket was taken.
  [[nodiscard]] std::uint64_t ticket();
  void wait(std::uint64_t ticket, std::chrono::milliseconds timeout);
  // The partition's queue may have been full, and only a request wakes librdkafka early from that sleep.
  void wake_fetcher(const std::string& topic, std::size_t partition, std::chrono::milliseconds timeout);
  // Whether the partition, whose queue is empty, has enough on its way to be worth waiting for.
  [[nodiscard]] bool awaits_backlog(const std::string& topic, std::size_t partition);
  void seek(const std::string& topic, std::size_t partition, std::int64_t offset);

  // Every partition has been read to the end that it had when it was added.
  [[nodiscard]] bool is_caught_up() const { return behind_count_ == 0; }
  [[nodiscard]] std::int64_t next_offset(const std::string& topic, std::size_t partition) const {
    return topics_.at(topic).partitions.at(partition).next_offset;
  }
  [[nodiscard]] std::int64_t initial_end(const std::string& topic, std::size_t partition) const {
    return topics_.at(topic).partitions.at(partition).initial_end;
  }
  // As of the latest fetch.
  [[nodiscard]] std::int64_t known_end(const std::string& topic, std::size_t partition) const;
  [[nodiscard]] std::size_t partition_count(const std::string& topic) const {
    return topics_.at(topic).partitions.size();
  }
  // The records that the brokers are known to have and we have not read.
  [[nodiscard]] std::uint64_t lag() const;

 private:
  struct Topic {
    KafkaObject<rd_kafka_topic_t> handle;
    std::deque<Partition> partitions;
  };

  // False if the queue is empty.
  [[nodiscard]] static bool take_batch(Partition& partition);
  // Null for anything but a record.
  [[nodiscard]] KafkaMessage take(KafkaMessage message, Partition* known = nullptr);
  void serve();
  void advance(const rd_kafka_message_t& message, std::int64_t next_offset, Partition* known);
  void warn_if_held_up();

  const KafkaAdmin& admin_;
  bool is_separate_;
  std::mutex mutex_;
  std::condition_variable arrived_;
  std::uint64_t arrival_count_ = 0;
  KafkaClient client_;
  KafkaObject<rd_kafka_queue_t> queue_;
  std::map<std::string, Topic, std::less<>> topics_;
  std::size_t behind_count_ = 0;
  std::optional<std::pair<std::string, std::int32_t>> awaited_;
  Stopwatch since_warning_;
  Stopwatch since_served_;
};

}  // namespace keyfold
