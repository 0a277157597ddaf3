#include "io/kafka/progress_topic.h"

#include "io/errors.h"
#include "io/kafka/topic_reader.h"
#include "io/sources/source_context.h"

namespace keyfold {
namespace {

std::string encode_ahead(ProgressRecord record) {
  record.is_ahead = true;
  return encode_progress(record);
}

}  // namespace

void ProgressReader::read_to_end(bool waits) {
  // Kafka shows a record only a moment after confirming its commit.
  constexpr std::chrono::seconds kSettlingTime{3};
  const auto partition = static_cast<std::int32_t>(partition_);
  if (admin_.partition_count(topic_).value_or(0) <= partition_) return;
  if (next_offset_ >= admin_.offsets(topic_, partition).second) return;
  TopicReader reader(settings_, admin_, kConnectPatience);
  reader.read_partition(topic_, partition_, next_offset_);
  for (Stopwatch silence; !reader.is_caught_up();) {
    if (const KafkaMessage message = reader.next(std::chrono::milliseconds(200))) {
      records_[std::string(key_of(*message))] = {std::string(value_of(*message)),
                                                 rd_kafka_message_timestamp(message.get(), nullptr)};
      if (key_of(*message) == kProgressKey) offset_ = message->offset;
      silence = {};
    } else if (!waits && silence.elapsed() > kSettlingTime) {
      const KafkaClient committed(RD_KAFKA_CONSUMER, settings_, {}, {{"isolation.level", "read_committed"}});
      if (reader.next_offset(topic_, partition_) >= committed.query_offsets(topic_, partition).second) break;
      silence = {};
    }
  }
  next_offset_ = reader.next_offset(topic_, partition_);
}

std::optional<ProgressRecord> ProgressReader::record() const {
  return text().empty() ? std::nullopt : std::optional(decode_progress(text()));
}

ProgressReader::Latest ProgressReader::last(const std::string& key) const {
  const auto found = records_.find(key);
  return found == records_.end() ? Latest() : found->second;
}

TopicFacts prepare_progress_topic(TopicRequest request, KafkaAdmin& admin) {
  // The segment being written is never compacted, and every start reads it.
  request.properties = {{"cleanup.policy", "compact"}, {"segment.bytes", "16777216"}};
  return admin.prepare(request);
}

void ProgressTopic::announce(std::string text) {
  std::string ahead_text;
  try {
    ahead_text = encode_ahead(decode_progress(text));
  } catch (const RefusedState&) {
    ahead_text = text;  // It names no checkpoint, so a start adopts the topics.
  }
  sink_.commit({handle_.get(), partition_, kProgressKey, std::move(text), std::move(ahead_text)});
}

void ProgressTopic::commit(const ProgressRecord& record) {
  ProgressRecord sent = record;
  if (describe_slice_) sent.slice = describe_slice_();
  sink_.commit({handle_.get(), partition_, kProgressKey, encode_progress(sent), encode_ahead(sent)});
}

TopicEnds ProgressTopic::flush() {
  sink_.finish();
  return sink_.delivered_ends();
}

}  // namespace keyfold
