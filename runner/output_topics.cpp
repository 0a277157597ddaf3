#include "runner/output_topics.h"

#include <algorithm>

#include "io/json/json_parser.h"
#include "io/kafka/adoption.h"
#include "io/kafka/embedded_cluster.h"
#include "io/kafka/kafka_sink.h"
#include "io/kafka/topic_reader.h"

namespace keyfold {
namespace {

std::optional<KeyFormat> key_format_of(const InputPlan& inputs, const Plan& plan, std::uint32_t view) {
  const std::uint32_t table = plan.nodes[plan.root_of(view)].table;
  const bool brings_keys = std::ranges::any_of(plan.tables[table].sources, [&](std::uint32_t number) {
    const SourceConfig& source = inputs.sources[number];
    return source.topics.empty() ? source.decode.format->name == "upsert" : inputs.tables[table].has_default_key();
  });
  return brings_keys ? std::nullopt : std::optional(inputs.tables[table].key.format);
}

}  // namespace

OutputTopics::OutputTopics(const Pipeline& pipeline, const RunOptions& options)
    : options_(options), kafka_(options.kafka) {
  if (kafka_.brokers.empty()) {
    limits_ = requested_topics(pipeline, options);
    return;
  }
  check_producer_properties(kafka_.properties);
  if (kafka_.brokers == "embedded") {
    embedded_ = std::make_unique<EmbeddedCluster>();
    kafka_.brokers = embedded_->address();
    kafka_.properties["security.protocol"] = "plaintext";
  } else {
    admin_ = std::make_unique<KafkaAdmin>(kafka_, kConnectPatience);
  }
  for (std::uint32_t view = 0; view < pipeline.views.size(); ++view) {
    const TopicFacts& topic = facts_.emplace_back(prepare(pipeline.views[view], view));
    limits_.push_back({topic.partitions, max_record_bytes(kafka_, topic)});
  }
}

OutputTopics::~OutputTopics() = default;

TopicFacts OutputTopics::prepare(const ViewConfig& view, std::uint32_t index) {
  TopicRequest request{view.topic, view.partitions ? view.partitions : options_.partitions, options_.replication,
                       options_.topic_properties, !options_.no_create_topics};
  request.properties.emplace("cleanup.policy", view.envelope == Envelope::kDiff ? "delete" : "compact");
  if (embedded_) return embedded_->create(request);
  const bool exists = admin_->partition_count(request.name).has_value();
  if (exists) existing_views_.push_back(index);
  // Verifying alone creates nothing: every key of a missing topic is missing.
  return exists || !options_.verifies || options_.repairs ? admin_->prepare(request) : TopicFacts{1};
}

bool OutputTopics::adopt(const InputPlan& inputs, const Plan& plan, Engine& engine) const {
  std::vector<TopicToAdopt> topics;
  topics.reserve(existing_views_.size());
  for (const std::uint32_t view : existing_views_) topics.push_back({view, key_format_of(inputs, plan, view)});
  return !topics.empty() && adopt_topics(kafka_, *admin_, plan, topics, engine);
}

void OutputTopics::show_embedded(const Plan& plan) const {
  const OutputFormat format = options_.output.value_or(OutputFormat::kNull);
  if (!embedded_ || format == OutputFormat::kNull) return;
  const std::unique_ptr<Sink> printer = make_print_sink(format, plan);
  const std::unique_ptr<RecordWriter> writer = printer->make_writer();
  const KafkaAdmin admin(kafka_, kConnectPatience);
  TopicReader reader(kafka_, admin, kConnectPatience);
  JsonParser parser;
  for (std::uint32_t view = 0; view < plan.views.size(); ++view) {
    for (std::uint32_t partition = 0; partition < plan.views[view].partition_count; ++partition) {
      reader.read_partitions(plan.views[view].topic, partition + 1);
      while (!reader.is_caught_up()) {
        const KafkaMessage message = reader.next(std::chrono::seconds(1));
        if (!message) continue;
        writer->write(
            {view, partition, {key_of(*message), parser.parse(key_of(*message)).is_object()}, value_of(*message)});
      }
    }
  }
  writer->flush();
}

}  // namespace keyfold
