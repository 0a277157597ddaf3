#include "runner/destination.h"

#include "io/kafka/kafka_sink.h"
#include "io/kafka/topic_watch.h"
#include "io/log.h"

namespace keyfold {

Destination::Destination(const Plan& plan, const RunOptions& options, const OutputTopics& topics)
    : plan_(plan), options_(options), topics_(topics) {
  if (options.kafka.brokers.empty()) {
    sender_ = options.make_sink ? options.make_sink(plan)
                                : make_print_sink(options.output.value_or(OutputFormat::kJsonl), plan);
  } else if (!options.verifies || options.repairs) {
    auto group = std::make_unique<SinkGroup>();
    while (producers_.size() < options.producers) {
      producers_.push_back(std::make_unique<KafkaSink>(
          topics.kafka(), plan, topics.facts(),
          options.state_folder.empty() ? "" : transactional_id_of(options, options.slice.index),
          options.metrics_address.empty() ? nullptr : &latencies_));
      group->add(*producers_.back());
    }
    sender_ = std::move(group);
  }
  if (options.verifies) verifier_ = std::make_unique<VerifySink>(plan, sender_.get(), options.prunes);
  if (options.kafka.brokers == "embedded" && options.output.value_or(OutputFormat::kNull) != OutputFormat::kNull)
    copies_ = std::make_unique<CopyingSink>(plan, *sender_);
}

Destination::~Destination() = default;

Sink& Destination::sink() {
  if (verifier_) return *verifier_;
  return copies_ ? *copies_ : *sender_;
}

std::uint64_t Destination::unacknowledged_count() const {
  std::uint64_t count = 0;
  for (const auto& producer : producers_) count += producer->unacknowledged_count();
  return count;
}

std::unique_ptr<TopicWatch> Destination::watch_topics(const std::vector<TopicMark>& marks) {
  if (producers_.empty() || topics_.admin() == nullptr) return nullptr;
  TopicEnds ends;
  for (const TopicMark& mark : marks) ends.push_back(mark.ends);
  for (const auto& producer : producers_) producer->continue_after(ends);
  return std::make_unique<TopicWatch>(topics_.kafka(), *topics_.admin(), marks, producers_, plan_.slice);
}

void Destination::close() const {
  for (const auto& producer : producers_) {
    producer->wait_until_visible();
    if (producer->has_uncommitted_records())
      log(LogLevel::kWarning,
          "the records sent since the last checkpoint are taken back; the next run goes on from there");
  }
}

void Destination::show_embedded() const {
  if (copies_) copies_->replay(*make_print_sink(options_.output.value_or(OutputFormat::kNull), plan_));
}

}  // namespace keyfold
