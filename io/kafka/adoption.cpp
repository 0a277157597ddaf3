#include "io/kafka/adoption.h"

#include <fmt/core.h>

#include <utility>

#include "engine/core/key_map.h"
#include "io/json/json_parser.h"
#include "io/json/json_text.h"
#include "io/kafka/witness.h"
#include "io/sources/source_context.h"

namespace keyfold {
namespace {

[[noreturn]] void refuse(const ViewPlan& view, const std::string& cause) {
  throw std::runtime_error(
      fmt::format("topic {} already has records and cannot be adopted: {}. Use another topic, or --no-adopt to append "
                  "without looking",
                  view.topic, cause));
}

bool looks_like_diff(std::string_view value) {
  return value.starts_with(R"({"time":)") &&
         (value.substr(0, 48).find(R"(,"diff":1,"row":)") != std::string_view::npos ||
          value.substr(0, 48).find(R"(,"diff":-1,"row":)") != std::string_view::npos);
}

Key checked_key(const rd_kafka_message_t& message, const ViewPlan& view, std::optional<KeyFormat> format,
                JsonParser& parser) {
  if (view.envelope == Envelope::kDiff || looks_like_diff(value_of(message))) refuse(view, "it is a diff topic");
  const std::string_view bytes = key_of(message);
  if (message.key == nullptr || bytes.size() > kMaxKeyBytes || !is_valid_utf8(bytes)) {
    refuse(view, fmt::format("the record at offset {} of partition {} has a key that is null, binary or too long",
                             message.offset, message.partition));
  }
  const Key key{bytes, bytes.starts_with('{') && parser.parse(bytes)};
  if (format && key.is_json != (*format == KeyFormat::kJson)) {
    refuse(view, fmt::format("its key {} is in the {} key format, unlike this view's", excerpt(bytes),
                             key.is_json ? "json" : "text"));
  }
  if (const std::uint32_t partition = kafka_partition(bytes, view.partition_count);
      partition != static_cast<std::uint32_t>(message.partition)) {
    refuse(view, fmt::format("its key {} is in partition {}, not in its murmur2 partition {}", excerpt(bytes),
                             message.partition, partition));
  }
  return key;
}

}  // namespace

bool adopt_topics(const KafkaSettings& settings, const KafkaAdmin& admin, const Plan& plan,
                  const std::vector<TopicToAdopt>& topics, Engine& engine, std::vector<TopicMark>& marks) {
  TopicReader reader(settings, admin, kConnectPatience);
  std::map<std::string_view, TopicToAdopt> by_name;
  for (const TopicToAdopt& topic : topics) {
    const ViewPlan& view = plan.views[topic.view];
    by_name.emplace(view.topic, topic);
    reader.read_partitions(view.topic, view.partition_count);
  }
  JsonParser parser;
  bool has_records = false;
  while (!reader.is_caught_up()) {
    const KafkaMessage message = reader.next(std::chrono::seconds(1));
    if (!message) continue;
    has_records = true;
    const TopicToAdopt& topic = by_name.at(rd_kafka_topic_name(message->rkt));
    const ViewPlan& view = plan.views[topic.view];
    const std::string_view value = value_of(*message);
    // An empty value is neither a tombstone nor any document.
    const Digest digest = message->payload == nullptr ? Digest{} : digest_of(value.empty() ? " " : value);
    engine.adopt(topic.view, checked_key(*message, view, topic.key_format, parser), digest);
    marks[topic.view].ends[message->partition] = end_after(*message);
  }
  return has_records;
}

void sample_topics(const KafkaSettings& settings, const KafkaAdmin& admin, const Plan& plan,
                   const std::vector<TopicToAdopt>& topics) {
  constexpr int kRecordsPerTopic = 4;
  RecordFetcher fetcher(settings);
  JsonParser parser;
  for (const TopicToAdopt& topic : topics) {
    const ViewPlan& view = plan.views[topic.view];
    int left = kRecordsPerTopic;
    for (std::int32_t partition = 0; left > 0 && std::cmp_less(partition, view.partition_count); ++partition) {
      const KafkaMessage message = fetcher.fetch(view.topic, partition, admin.offsets(view.topic, partition).first);
      if (!message) continue;
      std::ignore = checked_key(*message, view, topic.key_format, parser);
      --left;
    }
  }
}

}  // namespace keyfold
