// The topics that a run's views write to: on Kafka, on the embedded cluster, or in name only when records are printed.
#pragma once

#include <memory>
#include <vector>

#include "engine/engine.h"
#include "pipeline/planner.h"

namespace keyfold {

class EmbeddedCluster;
class KafkaAdmin;

class OutputTopics {
 public:
  // Connects, and creates those that are missing.
  OutputTopics(const Pipeline& pipeline, const RunOptions& options);
  ~OutputTopics();

  // These two go by view. The second is empty without brokers.
  [[nodiscard]] const std::vector<TopicLimits>& limits() const { return limits_; }
  [[nodiscard]] const std::vector<TopicFacts>& facts() const { return facts_; }
  // For the embedded cluster, these have its address.
  [[nodiscard]] const KafkaSettings& kafka() const { return kafka_; }
  // Only with real brokers.
  [[nodiscard]] KafkaAdmin& admin() const { return *admin_; }

  // Tells the engine what the topics hold. False if they hold nothing.
  [[nodiscard]] bool adopt(const InputPlan& inputs, const Plan& plan, Engine& engine) const;
  // With the embedded cluster and --output, reads the topics back and prints them.
  void show_embedded(const Plan& plan) const;

 private:
  [[nodiscard]] TopicFacts prepare(const ViewConfig& view, std::uint32_t index);

  const RunOptions& options_;
  KafkaSettings kafka_;
  std::unique_ptr<EmbeddedCluster> embedded_;
  std::unique_ptr<KafkaAdmin> admin_;
  std::vector<TopicFacts> facts_;
  std::vector<TopicLimits> limits_;
  std::vector<std::uint32_t> existing_views_;
};

}  // namespace keyfold
