// Looks at the output topics every two seconds of a run, on a thread of its own, and fails the sinks if one was deleted
// or recreated. It also has them reaffirm their progress, which is how an idle instance learns that it was fenced.
//
// It goes by records sent before the last look, since a later one may have gone to the new topic.
#pragma once

#include <thread>
#include <vector>

#include "engine/core/stop_signal.h"
#include "io/kafka/kafka_sink.h"
#include "io/kafka/topic_checker.h"

namespace keyfold {

class TopicWatch {
 public:
  // `marks` go by view. Nothing else may use `admin` while it lives.
  TopicWatch(const KafkaSettings& settings, KafkaAdmin& admin, std::vector<TopicMark> marks,
             const std::vector<std::unique_ptr<KafkaSink>>& sinks, Slice slice);
  ~TopicWatch();

  // After the last record: covers the time since the last look. Throws what the sinks would.
  void finish();

 private:
  struct Topic {
    TopicMark mark;
    std::vector<std::uint64_t> initial_ends{};
    std::size_t next_partition = 0;
    bool has_warned = false;
  };

  void watch();
  void stop();
  void try_to_look();
  void look_at(std::size_t view);
  // It changes with every record sent. Nothing while one is on its way.
  [[nodiscard]] std::optional<std::uint64_t> settled_count() const;

  KafkaAdmin& admin_;
  const std::vector<std::unique_ptr<KafkaSink>>& sinks_;
  const Slice slice_;
  TopicChecker checker_;
  std::vector<Topic> topics_;
  bool has_looked_ = false;
  StopSignal stop_;
  std::thread thread_;
};

}  // namespace keyfold
