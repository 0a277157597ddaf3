#include "io/kafka/progress_topic.h"

#include "io/kafka/topic_reader.h"
#include "io/sources/source_context.h"

namespace keyfold {
namespace {

class ProgressTopic final : public ProgressStore {
 public:
  ProgressTopic(std::string topic, const KafkaSettings& settings, const Plan& plan, KafkaAdmin& admin, KafkaSink& sink)
      : topic_(std::move(topic)),
        settings_(settings),
        plan_(plan),
        admin_(admin),
        sink_(sink),
        handle_(sink.open_topic(topic_)) {}

  std::optional<ProgressRecord> read() override {
    TopicReader reader(settings_, admin_, kConnectPatience);
    reader.read_partitions(topic_, 1);
    std::string last;
    while (!reader.is_caught_up()) {
      if (const KafkaMessage message = reader.next(std::chrono::seconds(1))) last = value_of(*message);
    }
    return last.empty() ? std::nullopt : std::optional(decode_progress(last));
  }

  TopicEnds topic_ends() override {
    TopicEnds ends;
    for (const ViewPlan& view : plan_.views) {
      ends.emplace_back();
      for (std::uint32_t partition = 0; partition < view.partition_count; ++partition) {
        ends.back().push_back(
            static_cast<std::uint64_t>(admin_.offsets(view.topic, static_cast<std::int32_t>(partition)).second));
      }
    }
    return ends;
  }

  TopicEnds flush() override {
    sink_.finish();
    return sink_.delivered_ends();
  }

  void commit(const ProgressRecord& record) override {
    sink_.commit(handle_.get(), "progress", encode_progress(record));
  }

  bool abort() override { return sink_.abort_for_restart(); }

 private:
  std::string topic_;
  const KafkaSettings& settings_;
  const Plan& plan_;
  KafkaAdmin& admin_;
  KafkaSink& sink_;
  KafkaObject<rd_kafka_topic_t> handle_;
};

}  // namespace

std::unique_ptr<ProgressStore> open_progress_topic(TopicRequest request, const KafkaSettings& settings,
                                                   const Plan& plan, KafkaAdmin& admin, KafkaSink& sink) {
  request.partitions = 1;
  // The segment being written is never compacted, and every start reads it.
  request.properties = {{"cleanup.policy", "compact"}, {"segment.bytes", "16777216"}};
  std::ignore = admin.prepare(request);
  return std::make_unique<ProgressTopic>(request.name, settings, plan, admin, sink);
}

}  // namespace keyfold
