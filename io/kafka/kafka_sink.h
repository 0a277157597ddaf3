// Produces records idempotently, in batches per partition, and checks every delivery.
//
// Each worker fills its own batches. librdkafka takes a producer-wide mutex per message, so
// "lock-free" ends here.
#pragma once

#include <atomic>
#include <condition_variable>
#include <cstdint>
#include <exception>
#include <map>
#include <mutex>
#include <optional>
#include <shared_mutex>
#include <span>
#include <thread>
#include <vector>

#include "engine/core/stopwatch.h"
#include "engine/plan.h"
#include "engine/sink.h"
#include "io/kafka/client.h"
#include "io/kafka/latency_histogram.h"
#include "io/state/topic_mark.h"

namespace keyfold {

class KafkaSink final : public Sink {
 public:
  // `topics` are all that it will send to. With a `transactional_id`, records count only once committed.
  KafkaSink(const KafkaSettings& settings, const Plan& plan, const std::vector<TopicFacts>& topics,
            std::string transactional_id = {}, LatencyHistogram* latencies = nullptr);
  ~KafkaSink() override;

  [[nodiscard]] std::unique_ptr<RecordWriter> make_writer() override;
  void check() override;
  void finish() override;
  void cancel() override;

  // These two come before the first record. The first fences earlier instances, and settles their last transaction.
  void begin_transactions();
  // The topics hold these records, so a later one that lands before them has gone to another topic of that name.
  void continue_after(const TopicEnds& ends);
  // From now on check() throws this, unless something failed before.
  void fail(const std::exception_ptr& failure);

  [[nodiscard]] std::uint64_t unacknowledged_count() const;
  // A count that grows whenever a writer sends. Nothing while a record is on its way.
  [[nodiscard]] std::optional<std::uint64_t> settled_count() const;
  // The last acknowledged record of each partition.
  [[nodiscard]] TopicEnds delivered_ends() const;
  [[nodiscard]] KafkaObject<rd_kafka_topic_t> open_topic(const std::string& name, const Properties& fixed = {}) const;

  // An empty value is a tombstone.
  struct CommitRecord {
    rd_kafka_topic_t* topic;
    std::uint32_t partition;
    std::string key;
    std::string value;
    std::string ahead_value;
    bool may_commit_ahead = true;
  };

  // Adds a record that is no view's to the transaction.
  void add(rd_kafka_topic_t* topic, std::uint32_t partition, std::string_view key, std::string_view value);
  // Where the last such record of a topic went, once it is acknowledged.
  [[nodiscard]] std::int64_t last_added_offset(const rd_kafka_topic_t* topic) const;
  // While no writer writes: adds this record, commits, and begins the next transaction. If that one nears Kafka's
  // timeout, it is committed as it stands, with `ahead_value`.
  void commit(CommitRecord record);
  // Until the next commit.
  void forbid_commit_ahead();
  // From any one thread, at any time. If nothing was sent since the last call, sends the last commit's record again,
  // which Kafka refuses if we were fenced. It commits that only if the transaction holds nothing else. False if it
  // could not find out.
  bool reaffirm();
  // Where the last of those records went; negative for none.
  [[nodiscard]] std::int64_t last_commit_offset() const { return last_commit_offset_; }
  [[nodiscard]] bool has_uncommitted_records() const {
    return !transactional_id_.empty() && begun_flushes_ != committed_flushes_;
  }
  // Kafka confirms a commit before `read_committed` consumers can see it. This waits a while for that too,
  // so that whatever runs after keyfold finds its output.
  void wait_until_visible() const;
  // See ProgressStore::abort().
  [[nodiscard]] bool abort_for_restart();

 private:
  class Writer;

  // Records count as uncommitted from this on, and no commit comes while the lock is held.
  [[nodiscard]] std::shared_lock<std::shared_mutex> begin_flush();
  // Gives the nanoseconds that it waited for room.
  std::uint64_t produce(rd_kafka_topic_t* topic, std::uint32_t partition, std::span<rd_kafka_message_t> messages,
                        const RecordHeaders& headers);
  void send(CommitRecord& record);
  void commit_with(CommitRecord record);
  [[nodiscard]] bool is_near_timeout() const;
  void commit_ahead();
  void require(rd_kafka_error_t* error, std::string_view what) const;
  void wait_for_deliveries(std::uint64_t seen_count);
  void on_delivery(const rd_kafka_message_t& message);
  void note_end(const rd_kafka_message_t& message);
  void serve_deliveries();

  const Plan& plan_;
  std::string transactional_id_;
  LatencyHistogram* latencies_;
  const std::chrono::milliseconds transaction_timeout_;
  mutable std::mutex ends_mutex_;
  TopicEnds delivered_ends_;
  TopicEnds initial_ends_;
  std::map<std::string, std::int64_t, std::less<>> added_offsets_;  // By topic.

  // Writers share it, so that reaffirm() never commits their records. It guards what follows.
  std::shared_mutex transaction_mutex_;
  std::optional<CommitRecord> last_commit_;  // Nothing if a commit's outcome is not known.
  TopicEnds committed_ends_;
  Stopwatch since_commit_;
  std::uint64_t reaffirmed_count_ = 0;
  std::atomic<std::uint64_t> committed_flushes_{0};
  std::atomic<std::chrono::steady_clock::time_point> first_flush_time_{};  // Of those that are not committed.
  bool has_committed_ahead_ = false;
  std::atomic<std::int64_t> last_commit_offset_{-1};

  std::atomic<std::uint64_t> begun_flushes_{0};
  std::atomic<std::uint64_t> ended_flushes_{0};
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

[[nodiscard]] std::string describe_takeover(const std::string& transactional_id);

}  // namespace keyfold
