// The progress record in Kafka: written in the same transaction as the output, to a compacted topic.
//
// Each slice has a partition of it. The first also holds what a cluster knows as a whole, under other keys.
#pragma once

#include <map>
#include <string>

#include "io/kafka/admin.h"
#include "io/kafka/kafka_sink.h"
#include "io/state/progress_store.h"

namespace keyfold {

inline constexpr const char* kProgressKey = "progress";
inline constexpr const char* kCharterKey = "charter";

// Reads one partition of the progress topic, which need not exist.
class ProgressReader {
 public:
  ProgressReader(std::string topic, const KafkaSettings& settings, KafkaAdmin& admin, std::uint32_t partition = 0)
      : topic_(std::move(topic)), settings_(settings), admin_(admin), partition_(partition) {}

  // Before fencing, when an open transaction may last for minutes: reads only what is committed.
  void peek() { read_to_end(false); }
  // After fencing, when no transaction stays open.
  void read() { read_to_end(true); }

  // These two are of the last progress record read: empty and negative for none.
  [[nodiscard]] std::string text() const { return value(kProgressKey); }
  [[nodiscard]] std::int64_t offset() const { return offset_; }
  // Throws RefusedState.
  [[nodiscard]] std::optional<ProgressRecord> record() const;
  // These two are of a key's last record: empty and 0 for none.
  [[nodiscard]] std::string value(const std::string& key) const { return last(key).value; }
  [[nodiscard]] std::int64_t time_ms(const std::string& key) const { return last(key).time_ms; }

 private:
  struct Latest {
    std::string value;
    std::int64_t time_ms = 0;
  };

  void read_to_end(bool waits);
  [[nodiscard]] Latest last(const std::string& key) const;

  std::string topic_;
  const KafkaSettings& settings_;
  KafkaAdmin& admin_;
  std::uint32_t partition_;
  std::map<std::string, Latest> records_;
  std::int64_t offset_ = -1;
  std::int64_t next_offset_ = 0;
};

// Creates the topic if it may.
TopicFacts prepare_progress_topic(TopicRequest request, KafkaAdmin& admin);

class ProgressTopic final : public ProgressStore {
 public:
  using DescribeSlice = std::function<SliceProgress()>;

  ProgressTopic(const std::string& topic, KafkaSink& sink, std::uint32_t partition = 0, DescribeSlice describe = {})
      : sink_(sink), handle_(sink.open_topic(topic)), partition_(partition), describe_slice_(std::move(describe)) {}

  // Commits the record that is there once more, which tells a fenced instance that it has a successor.
  void announce(std::string text);

  [[nodiscard]] TopicEnds flush() override;
  void commit(const ProgressRecord& record) override;
  [[nodiscard]] bool abort() override { return sink_.abort_for_restart(); }

 private:
  KafkaSink& sink_;
  KafkaObject<rd_kafka_topic_t> handle_;
  std::uint32_t partition_;
  DescribeSlice describe_slice_;  // Null outside a cluster.
};

}  // namespace keyfold
