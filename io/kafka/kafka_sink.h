// Produces records idempotently, in batches per partition, and checks every delivery.
//
// Each worker fills its own batches. librdkafka takes a producer-wide mutex per message, so
// "lock-free" ends here.
#pragma once

#include <atomic>
#include <condition_variable>
#include <cstdint>
#include <deque>
#include <exception>
#include <mutex>
#include <span>
#include <thread>
#include <vector>

#include "engine/plan.h"
#include "engine/sink.h"
#include "io/kafka/client.h"
#include "io/kafka/latency_histogram.h"

namespace keyfold {

// Throws UsageError for a property that would weaken delivery.
void check_producer_properties(const Properties& properties);

// The most key and value bytes that one record may have.
[[nodiscard]] std::size_t max_record_bytes(const KafkaSettings& settings, const TopicFacts& topic);

class KafkaSink final : public Sink {
 public:
  // `topics` go by view. With a `transactional_id`, it fences earlier instances, and records count only once committed.
  KafkaSink(const KafkaSettings& settings, const Plan& plan, const std::vector<TopicFacts>& topics,
            std::string transactional_id = {}, LatencyHistogram* latencies = nullptr);
  ~KafkaSink() override;

  [[nodiscard]] std::unique_ptr<RecordWriter> make_writer() override;
  void check() override;
  void finish() override;
  void cancel() override;

  [[nodiscard]] std::uint64_t unacknowledged_count() const;
  // One past the last acknowledged record of each partition, by view; 0 for none.
  [[nodiscard]] std::vector<std::vector<std::uint64_t>> delivered_ends() const;
  [[nodiscard]] KafkaObject<rd_kafka_topic_t> open_topic(const std::string& name) const;

  // While no writer writes: adds this record to partition 0, commits, and begins the next transaction.
  void commit(rd_kafka_topic_t* topic, std::string key, std::string value);
  // Kafka confirms a commit before `read_committed` consumers can see it. This waits a while for that too,
  // so that whatever runs after keyfold finds its output.
  void wait_until_visible() const;
  // See ProgressStore::abort().
  [[nodiscard]] bool abort_for_restart();

 private:
  class Writer;

  // Gives the nanoseconds that it waited for room.
  std::uint64_t produce(rd_kafka_topic_t* topic, std::uint32_t partition, std::span<rd_kafka_message_t> messages);
  void begin_transactions();
  void require(rd_kafka_error_t* error, std::string_view what) const;
  void wait_for_deliveries(std::uint64_t seen_count);
  void on_delivery(const rd_kafka_message_t& message);
  void serve_deliveries();

  const Plan& plan_;
  std::string transactional_id_;
  LatencyHistogram* latencies_;
  std::vector<std::deque<std::atomic<std::uint64_t>>> delivered_ends_;  // Each message points at its partition's.
  std::atomic<std::uint64_t> produced_count_{0};
  alignas(64) std::atomic<std::uint64_t> reported_count_{0};  // Written for every message.
  alignas(64) std::atomic<bool> is_cancelled_{false};
  std::mutex mutex_;
  std::condition_variable progressed_;
  std::exception_ptr failure_;
  KafkaClient client_;
  std::vector<KafkaObject<rd_kafka_topic_t>> topics_;  // By view.
  std::thread delivery_thread_;
};

}  // namespace keyfold
