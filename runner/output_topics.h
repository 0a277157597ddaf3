// The topics that a run's views write to: on Kafka, on the embedded cluster, or in name only when records are printed.
#pragma once

#include <memory>
#include <vector>

#include "engine/engine.h"
#include "io/state/topic_mark.h"
#include "pipeline/planner.h"

namespace keyfold {

class EmbeddedCluster;
class KafkaAdmin;

class OutputTopics {
 public:
  // Connects.
  OutputTopics(const Pipeline& pipeline, const RunOptions& options);
  ~OutputTopics();

  // Creates those that are missing, and registers their schemas. It comes before all below but kafka() and admin().
  void prepare(const InputPlan& inputs);

  // Another topic that the producer is to send to.
  void add_facts(const TopicFacts& topic) { facts_.push_back(topic); }

  // These two begin by view. The second is empty without brokers.
  [[nodiscard]] const std::vector<TopicLimits>& limits() const { return limits_; }
  [[nodiscard]] const std::vector<TopicFacts>& facts() const { return facts_; }
  // For the embedded cluster, these have its address.
  [[nodiscard]] const KafkaSettings& kafka() const { return kafka_; }
  // Null without real brokers.
  [[nodiscard]] KafkaAdmin* admin() const { return admin_.get(); }

  // As of before any record.
  [[nodiscard]] std::vector<TopicMark> blank_marks() const;
  // Throws if a glance shows that adopt() would.
  void check_adoptable(const InputPlan& inputs, const Plan& plan) const;
  // Tells the engine and `marks` what the topics hold. False if they hold nothing.
  [[nodiscard]] bool adopt(const InputPlan& inputs, const Plan& plan, Engine& engine,
                           std::vector<TopicMark>& marks) const;
  // The same for one view, once the engine has rows. Only the records after its mark are read.
  [[nodiscard]] bool recall(const InputPlan& inputs, const Plan& plan, Engine& engine, std::vector<TopicMark>& marks,
                            std::uint32_t view, bool is_ours) const;

 private:
  [[nodiscard]] TopicFacts prepare(const ViewConfig& view, std::uint32_t index);

  const Pipeline& pipeline_;
  const RunOptions& options_;
  KafkaSettings kafka_;
  std::unique_ptr<EmbeddedCluster> embedded_;
  std::unique_ptr<KafkaAdmin> admin_;
  std::vector<TopicFacts> facts_;
  std::vector<TopicLimits> limits_;
  std::vector<std::uint32_t> existing_views_;
};

// Throws RefusedState if a view's topic is missing.
void require_output_topics(const Pipeline& pipeline, KafkaAdmin& admin);

}  // namespace keyfold
