// Where a run's records go: Kafka's producers, standard output, a program's own sink, or the list of differences.
#pragma once

#include <memory>
#include <vector>

#include "io/kafka/latency_histogram.h"
#include "io/sinks/sink_group.h"
#include "io/sinks/verify_sink.h"
#include "io/state/progress_store.h"
#include "runner/output_topics.h"

namespace keyfold {

class KafkaSink;

class Destination {
 public:
  // With state, this fences any earlier instance.
  Destination(const Plan& plan, const RunOptions& options, const OutputTopics& topics);
  ~Destination();

  [[nodiscard]] Sink& sink() { return verifier_ ? *verifier_ : *sender_; }
  // Null unless verifying.
  [[nodiscard]] const VerifySink* verifier() const { return verifier_.get(); }
  [[nodiscard]] const LatencyHistogram& latencies() const { return latencies_; }
  [[nodiscard]] std::uint64_t unacknowledged_count() const;

  // The progress topic, or without Kafka a file in `storage`.
  [[nodiscard]] std::unique_ptr<ProgressStore> open_progress(Storage& storage);
  // See KafkaSink.
  void wait_until_visible() const;

 private:
  const Plan& plan_;
  const RunOptions& options_;
  const OutputTopics& topics_;
  LatencyHistogram latencies_;
  std::vector<std::unique_ptr<KafkaSink>> producers_;  // With transactions, one.
  std::unique_ptr<Sink> sender_;                       // Null when only verifying.
  std::unique_ptr<VerifySink> verifier_;
};

}  // namespace keyfold
