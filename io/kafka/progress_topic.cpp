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
  if (!admin_.partition_count(topic_)) return;
  const auto [first, end] = admin_.offsets(topic_, 0);
  if (next_offset_ >= end) return;
  TopicReader reader(settings_, admin_, kConnectPatience);
  reader.read_partitions(topic_, 1, {{0, std::max(first, next_offset_)}});
  for (Stopwatch silence; !reader.is_caught_up();) {
    if (const KafkaMessage message = reader.next(std::chrono::milliseconds(200))) {
      text_ = value_of(*message);
      offset_ = message->offset;
      silence = {};
    } else if (!waits && silence.elapsed() > kSettlingTime) {
      const KafkaClient committed(RD_KAFKA_CONSUMER, settings_, {}, {{"isolation.level", "read_committed"}});
      if (reader.next_offset(topic_, 0) >= committed.query_offsets(topic_, 0).second) break;
      silence = {};
    }
  }
  next_offset_ = reader.next_offset(topic_, 0);
}

ProgressTopic::ProgressTopic(TopicRequest request, KafkaAdmin& admin, KafkaSink& sink) : sink_(sink) {
  request.partitions = 1;
  // The segment being written is never compacted, and every start reads it.
  request.properties = {{"cleanup.policy", "compact"}, {"segment.bytes", "16777216"}};
  std::ignore = admin.prepare(request);
  handle_ = sink.open_topic(request.name);
}

void ProgressTopic::announce(std::string text) {
  std::string ahead_text;
  try {
    ahead_text = encode_ahead(decode_progress(text));
  } catch (const RefusedState&) {
    ahead_text = text;  // It names no checkpoint, so a start adopts the topics.
  }
  sink_.commit(handle_.get(), kKey, std::move(text), std::move(ahead_text));
}

void ProgressTopic::commit(const ProgressRecord& record) {
  sink_.commit(handle_.get(), kKey, encode_progress(record), encode_ahead(record));
}

TopicEnds ProgressTopic::flush() {
  sink_.finish();
  return sink_.delivered_ends();
}

}  // namespace keyfold
