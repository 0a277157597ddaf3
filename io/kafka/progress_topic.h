// The progress record in Kafka: written in the same transaction as the output, to a compacted topic.
#pragma once

#include <string>

#include "io/kafka/admin.h"
#include "io/kafka/kafka_sink.h"
#include "io/state/progress_store.h"

namespace keyfold {

// Reads the progress topic, which need not exist.
class ProgressReader {
 public:
  ProgressReader(std::string topic, const KafkaSettings& settings, KafkaAdmin& admin)
      : topic_(std::move(topic)), settings_(settings), admin_(admin) {}

  // Before fencing, when an open transaction may last for minutes: reads only what is committed.
  void peek() { read_to_end(false); }
  // After fencing, when no transaction stays open.
  void read() { read_to_end(true); }

  // These two are of the last record read: empty and negative for none.
  [[nodiscard]] const std::string& text() const { return text_; }
  [[nodiscard]] std::int64_t offset() const { return offset_; }

 private:
  void read_to_end(bool waits);

  std::string topic_;
  const KafkaSettings& settings_;
  KafkaAdmin& admin_;
  std::string text_;
  std::int64_t offset_ = -1;
  std::int64_t next_offset_ = 0;
};

class ProgressTopic final : public ProgressStore {
 public:
  // Creates the topic if it may.
  ProgressTopic(TopicRequest request, KafkaAdmin& admin, KafkaSink& sink);

  // Commits the record that is there once more, which tells a fenced instance that it has a successor.
  void announce(std::string text);

  [[nodiscard]] TopicEnds flush() override;
  void commit(const ProgressRecord& record) override;
  [[nodiscard]] bool abort() override { return sink_.abort_for_restart(); }

 private:
  static constexpr const char* kKey = "progress";

  KafkaSink& sink_;
  KafkaObject<rd_kafka_topic_t> handle_;
};

}  // namespace keyfold
