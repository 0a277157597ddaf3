#include "io/kafka/adoption.h"

#include <fmt/core.h>

#include <utility>

#include "engine/core/key_map.h"
#include "engine/stages/saved_forms.h"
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

// Finds the view's own key for each record of its topic.
class AdoptedKeys {
 public:
  AdoptedKeys(const ViewPlan& view, const TopicToAdopt& topic)
      : view_(view),
        is_ours_(topic.is_ours),
        format_(is_ours_ ? std::nullopt : topic.key_format),
        encoder_(view.encodes_keys ? view.make_encoder() : nullptr) {}

  // It lasts until the next call.
  Key of(const rd_kafka_message_t& message) {
    if (view_.envelope == Envelope::kDiff ? !is_ours_ : !is_ours_ && looks_like_diff(value_of(message)))
      refuse(view_, "it is a diff topic");
    const std::string_view bytes = key_of(message);
    const std::optional<Key> key = encoder_ ? encoder_->decode_key(bytes) : plain_key(message);
    if (message.key == nullptr || !key || key->bytes.size() > kMaxKeyBytes) {
      refuse(view_,
             fmt::format("the record at offset {} of partition {} has a key that is {}", message.offset,
                         message.partition, encoder_ ? "not in this view's encoding" : "null, binary or too long"));
    }
    if (format_ && key->is_json != (*format_ == KeyFormat::kJson)) {
      refuse(view_, fmt::format("its key {} is in the {} key format, unlike this view's", excerpt(bytes),
                                key->is_json ? "json" : "text"));
    }
    if (const std::uint32_t partition = kafka_partition(bytes, view_.partition_count);
        partition != static_cast<std::uint32_t>(message.partition)) {
      refuse(view_, fmt::format("its key {} is in partition {}, not in its murmur2 partition {}", excerpt(key->bytes),
                                message.partition, partition));
    }
    return *key;
  }

 private:
  std::optional<Key> plain_key(const rd_kafka_message_t& message) {
    const std::string_view bytes = key_of(message);
    const bool is_avro = bytes.starts_with('\0') && value_of(message).starts_with('\0');
    if (is_avro || !is_valid_utf8(bytes)) return std::nullopt;
    if (bytes.starts_with(R"({"schema":{"type":)"))
      refuse(view_, "its keys are in Connect's wrapper, unlike this view's");
    return Key{bytes, bytes.starts_with('{') && parser_.parse(bytes)};
  }

  const ViewPlan& view_;
  bool is_ours_;
  std::optional<KeyFormat> format_;
  std::unique_ptr<RecordEncoder> encoder_;
  JsonParser parser_;
};

// What a diff topic holds for a key after this record.
std::string_view row_after_diff(std::string_view value) {
  constexpr std::string_view kInsert = R"(,"diff":1,"row":)";
  const std::size_t place = value.substr(0, 48).find(kInsert);
  return place == std::string_view::npos
             ? ""
             : value.substr(place + kInsert.size(), value.size() - place - kInsert.size() - 1);
}

void restore_sent(const ViewPlan& view, const TopicToAdopt& topic, Key key, std::string_view value, Engine& engine) {
  const bool is_diff = view.envelope == Envelope::kDiff;
  if (is_diff) value = row_after_diff(value);
  ByteBuffer payload;
  if (!value.empty()) SavedSent{key.is_json, !topic.is_ours, digest_of(value), is_diff ? value : ""}.put(payload);
  BlockWriter block({Owner::Kind::kView, topic.view});
  block.add(key.bytes, payload.view());
  block.flush([&engine](std::string_view bytes) { engine.restore(bytes); });
}

}  // namespace

bool adopt_topics(const KafkaSettings& settings, const KafkaAdmin& admin, const Plan& plan,
                  const std::vector<TopicToAdopt>& topics, Engine& engine, std::vector<TopicMark>& marks) {
  TopicReader reader(settings, admin, kConnectPatience);
  std::map<std::string_view, std::pair<TopicToAdopt, std::unique_ptr<AdoptedKeys>>> by_name;
  for (const TopicToAdopt& topic : topics) {
    const ViewPlan& view = plan.views[topic.view];
    by_name[view.topic] = {topic, std::make_unique<AdoptedKeys>(view, topic)};
    std::map<std::int32_t, std::int64_t> offsets;
    for (std::int32_t partition = 0; std::cmp_less(partition, view.partition_count); ++partition) {
      if (const auto end = static_cast<std::int64_t>(marks[topic.view].ends[partition].offset); end > 0)
        offsets[partition] = std::max(end, admin.offsets(view.topic, partition).first);
    }
    reader.read_partitions(view.topic, view.partition_count, offsets, plan.slice);
  }
  bool has_records = false;
  while (!reader.is_caught_up()) {
    const KafkaMessage message = reader.next(std::chrono::seconds(1));
    if (!message) continue;
    has_records = true;
    const auto& [topic, keys] = by_name.at(rd_kafka_topic_name(message->rkt));
    // An empty value is neither a tombstone nor any document.
    const std::string_view value = message->payload != nullptr && message->len == 0 ? " " : value_of(*message);
    if (topic.is_fresh) {
      engine.adopt(topic.view, keys->of(*message), value.empty() ? Digest{} : digest_of(value));
    } else {
      restore_sent(plan.views[topic.view], topic, keys->of(*message), value, engine);
    }
    marks[topic.view].ends[message->partition] = end_after(*message);
  }
  return has_records;
}

void sample_topics(const KafkaSettings& settings, const KafkaAdmin& admin, const Plan& plan,
                   const std::vector<TopicToAdopt>& topics) {
  constexpr int kRecordsPerTopic = 4;
  RecordFetcher fetcher(settings);
  for (const TopicToAdopt& topic : topics) {
    const ViewPlan& view = plan.views[topic.view];
    int left = kRecordsPerTopic;
    for (std::int32_t partition = 0; left > 0 && std::cmp_less(partition, view.partition_count); ++partition) {
      const KafkaMessage message = fetcher.fetch(view.topic, partition, admin.offsets(view.topic, partition).first);
      if (!message) continue;
      std::ignore = AdoptedKeys(view, topic).of(*message);
      --left;
    }
  }
}

std::optional<std::string> fetch_some_key(const KafkaSettings& settings, const std::string& topic,
                                          std::uint32_t partition_count) {
  RecordFetcher fetcher(settings);
  for (std::int32_t partition = 0; std::cmp_less(partition, partition_count); ++partition) {
    if (const KafkaMessage message = fetcher.fetch(topic, partition, fetcher.offsets(topic, partition).first))
      return std::string(key_of(*message));
  }
  return std::nullopt;
}

}  // namespace keyfold
