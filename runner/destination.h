// Where a run's records go: Kafka's producers, standard output, a program's own sink, or the list of differences.
#pragma once

#include <memory>
#include <vector>

#include "io/kafka/latency_histogram.h"
#include "io/sinks/copying_sink.h"
#include "io/sinks/sink_group.h"
#include "io/sinks/verify_sink.h"
#include "runner/kafka_names.h"
#include "runner/output_topics.h"

namespace keyfold {

class KafkaSink;
class TopicWatch;

class Destination {
 public:
  Destination(const Plan& plan, const RunOptions& options, const OutputTopics& topics);
  ~Destination();

  [[nodiscard]] Sink& sink();
  // Null unless verifying.
  [[nodiscard]] const VerifySink* verifier() const { return verifier_.get(); }
  [[nodiscard]] const LatencyHistogram& latencies() const { return latencies_; }
  [[nodiscard]] std::uint64_t unacknowledged_count() const;

  // With a state folder and Kafka, the only one.
  [[nodiscard]] KafkaSink& producer() const { return *producers_.front(); }
  // Null unless records go to real brokers. `marks` say what the topics hold.
  [[nodiscard]] std::unique_ptr<TopicWatch> watch_topics(const std::vector<TopicMark>& marks);

  // After a run: waits until what was committed is visible, and says if something was not committed.
  void close() const;
  // With the embedded cluster and --output, prints what was sent.
  void show_embedded() const;

 private:
  const Plan& plan_;
  const RunOptions& options_;
  const OutputTopics& topics_;
  LatencyHistogram latencies_;
  std::vector<std::unique_ptr<KafkaSink>> producers_;  // With transactions, one.
  std::unique_ptr<Sink> sender_;                       // Null when only verifying.
  std::unique_ptr<VerifySink> verifier_;
  std::unique_ptr<CopyingSink> copies_;  // The embedded cluster keeps too little to read them back.
};

}  // namespace keyfold
