#include "runner/output_topics.h"

#include <algorithm>

#include "io/errors.h"
#include "io/kafka/adoption.h"
#include "io/kafka/embedded_cluster.h"
#include "io/kafka/kafka_sink.h"
#include "io/kafka/producer_properties.h"
#include "io/kafka/topic_checker.h"
#include "pipeline/view_queries.h"
#include "runner/output_schemas.h"

namespace keyfold {
namespace {

std::optional<KeyFormat> key_format_of(const InputPlan& inputs, const Plan& plan, std::uint32_t view) {
  const std::optional<ViewQuery>& planned = inputs.queries[view];
  if (planned && !planned->has_table_key) return planned->key_format;
  const std::uint32_t table = planned ? first_table_of(*planned) : plan.key_table_of(view).value_or(0);
  const bool brings_keys = std::ranges::any_of(plan.tables[table].sources, [&](std::uint32_t number) {
    return inputs.sources[number].brings_keys(inputs.tables[table]);
  });
  return brings_keys ? std::nullopt : std::optional(inputs.tables[table].key.format);
}

std::vector<TopicToAdopt> topics_to_adopt(const InputPlan& inputs, const Plan& plan,
                                          const std::vector<std::uint32_t>& views) {
  std::vector<TopicToAdopt> topics;
  topics.reserve(views.size());
  for (const std::uint32_t view : views) topics.push_back({view, key_format_of(inputs, plan, view)});
  return topics;
}

}  // namespace

OutputTopics::OutputTopics(const Pipeline& pipeline, const RunOptions& options)
    : pipeline_(pipeline), options_(options), kafka_(options.kafka) {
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
}

void OutputTopics::prepare(const InputPlan& inputs) {
  if (kafka_.brokers.empty()) return;
  for (std::uint32_t view = 0; view < pipeline_.views.size(); ++view) {
    const TopicFacts& topic = facts_.emplace_back(prepare(pipeline_.views[view], view));
    const bool exists = !existing_views_.empty() && existing_views_.back() == view;
    const std::string& name = pipeline_.views[view].topic;
    const query::ViewEncoding& encoding = inputs.encodings[view];
    query::EncodingTarget target{.max_ahead_ms = topic.max_ahead_ms, .max_behind_ms = topic.max_behind_ms};
    if (encoding.encoding != RecordEncoding::kJson) {
      const std::optional<std::string> key = exists ? fetch_some_key(kafka_, name, topic.partitions) : std::nullopt;
      settle_schemas(name, encoding, key, options_, target);
    }
    limits_.push_back({topic.partitions, max_record_bytes(kafka_, topic), target});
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
  if (!exists && !request.partitions && !options_.slice.is_whole()) request.partitions = options_.slice.count;
  // Verifying alone creates nothing: every key of a missing topic is missing.
  return exists || !options_.verifies || options_.repairs ? admin_->prepare(request) : TopicFacts{1};
}

std::vector<TopicMark> OutputTopics::blank_marks() const {
  std::vector<TopicMark> marks;
  marks.reserve(pipeline_.views.size());
  for (const ViewConfig& view : pipeline_.views) {
    marks.push_back({view.topic, std::vector<PartitionEnd>(facts_.empty() ? 0 : facts_[marks.size()].partitions),
                     admin_ ? admin_->topic_id(view.topic) : ""});
  }
  return marks;
}

void OutputTopics::check_adoptable(const InputPlan& inputs, const Plan& plan) const {
  if (!existing_views_.empty()) sample_topics(kafka_, *admin_, plan, topics_to_adopt(inputs, plan, existing_views_));
}

bool OutputTopics::adopt(const InputPlan& inputs, const Plan& plan, Engine& engine,
                         std::vector<TopicMark>& marks) const {
  return !existing_views_.empty() &&
         adopt_topics(kafka_, *admin_, plan, topics_to_adopt(inputs, plan, existing_views_), engine, marks);
}

bool OutputTopics::recall(const InputPlan& inputs, const Plan& plan, Engine& engine, std::vector<TopicMark>& marks,
                          std::uint32_t view, bool is_ours) const {
  return std::ranges::count(existing_views_, view) > 0 &&
         adopt_topics(kafka_, *admin_, plan, {{view, key_format_of(inputs, plan, view), false, is_ours}}, engine,
                      marks);
}

void require_output_topics(const Pipeline& pipeline, KafkaAdmin& admin) {
  for (const ViewConfig& view : pipeline.views) {
    if (is_gone(admin, view.topic)) throw RefusedState(describe_deleted(view.topic));
  }
}

}  // namespace keyfold
