#include "runner/destination.h"

#include "io/kafka/kafka_sink.h"
#include "io/kafka/progress_topic.h"

namespace keyfold {

Destination::Destination(const Plan& plan, const RunOptions& options, const OutputTopics& topics)
    : plan_(plan), options_(options), topics_(topics) {
  if (options.kafka.brokers.empty()) {
    sender_ = options.make_sink ? options.make_sink(plan)
                                : make_print_sink(options.output.value_or(OutputFormat::kJsonl), plan);
  } else if (!options.verifies || options.repairs) {
    auto group = std::make_unique<SinkGroup>();
    while (producers_.size() < options.producers) {
      producers_.push_back(std::make_unique<KafkaSink>(topics.kafka(), plan, topics.facts(),
                                                       options.state_folder.empty() ? "" : "keyfold-" + options.name,
                                                       options.metrics_address.empty() ? nullptr : &latencies_));
      group->add(*producers_.back());
    }
    sender_ = std::move(group);
  }
  if (options.verifies) verifier_ = std::make_unique<VerifySink>(plan, sender_.get(), options.prunes);
}

Destination::~Destination() = default;

std::uint64_t Destination::unacknowledged_count() const {
  std::uint64_t count = 0;
  for (const auto& producer : producers_) count += producer->unacknowledged_count();
  return count;
}

std::unique_ptr<ProgressStore> Destination::open_progress(Storage& storage) {
  if (producers_.empty()) return make_progress_file(storage, *sender_);
  const TopicRequest request{.name = "_keyfold-" + options_.name,
                             .replication = options_.replication,
                             .may_create = !options_.no_create_topics};
  return open_progress_topic(request, topics_.kafka(), plan_, topics_.admin(), *producers_.front());
}

void Destination::wait_until_visible() const {
  for (const auto& producer : producers_) producer->wait_until_visible();
}

}  // namespace keyfold
