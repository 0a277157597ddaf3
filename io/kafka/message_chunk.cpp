#include "io/kafka/message_chunk.h"

#include <fmt/core.h>

#include <algorithm>

namespace keyfold {

struct MessageChunk::Trace {
  struct Partition {
    std::string name;
    Witness witness;  // Its last record here.
  };

  void apply(TopicPositions& applied, const DecodedChunk& chunk, std::uint32_t count) const {
    const bool is_whole = count == chunk.records().size();
    const std::size_t message_count = is_whole ? messages.size() : chunk.records()[count].line;
    std::vector<TopicPosition*> positions;
    positions.reserve(topics.size());
    for (const Topic& topic : topics) {
      positions.emplace_back(&applied[topic.name])->tables.insert(topic.fed_tables.begin(), topic.fed_tables.end());
      if (topic.has_ignored_rows) positions.back()->has_ignored_rows = true;
    }
    const auto position_of = [&](const Message& message) -> PartitionPosition& {
      return positions[message.topic]->partitions[message.partition];
    };
    for (const auto& [line, order] : orders) {
      if (line < message_count) position_of(messages[line]).last_change = order;
    }
    if (!is_whole) {
      for (const Message& message : std::span(messages).first(message_count)) {
        if (message.role != RecordRole::kBegin) position_of(message).offset = message.offset + 1;
      }
      return;
    }
    for (const auto& [where, partition] : partitions) {
      if (partition.witness.offset < 0) continue;
      PartitionPosition& position = positions[where.first]->partitions[where.second];
      position.offset = partition.witness.offset + 1;
      position.witness = partition.witness;
    }
    if (on_applied) on_applied();
  }

  std::vector<Topic> topics;
  std::vector<Message> messages;
  std::vector<std::pair<std::uint32_t, CommitOrder>> orders;
  std::function<void()> on_applied;
  std::map<std::pair<std::uint32_t, std::int32_t>, Partition> partitions{};
};

MessageChunk::MessageChunk(std::deque<MessageDecoder>& decoders, TopicPositions& applied, std::size_t expected_bytes)
    : decoders_(decoders), applied_(applied) {
  std::ignore = bytes_.room(expected_bytes);  // Even for none, since an empty key is not a null key.
}

void MessageChunk::add(const PlacedRecord& placed) {
  auto topic = std::ranges::find(topics_, placed.topic, &Topic::source);
  if (topic == topics_.end())
    topic = topics_.insert(topic, {placed.topic, placed.topic->name, placed.topic->marked.tables});
  const auto number = static_cast<std::uint32_t>(topic - topics_.begin());
  if (placed.role == RecordRole::kBegin) {
    messages_.push_back({.offset = placed.order.end_offset, .topic = number, .role = placed.role});
    return;
  }
  if (placed.order.end_offset >= 0) orders_.emplace_back(messages_.size(), placed.order);
  const TopicRecord& record = placed.record;
  const rd_kafka_message_t& message = *record.message;
  const auto size_of = [](const void* data, std::size_t size) {
    return data == nullptr ? -1 : static_cast<std::int32_t>(size);
  };
  messages_.push_back({message.offset, message.partition, number, bytes_.size(), size_of(message.key, message.key_len),
                       size_of(message.payload, message.len), static_cast<std::uint32_t>(record.key_schema.size()),
                       static_cast<std::uint32_t>(record.value_schema.size()), record.half, placed.role});
  for (const std::string_view part : {key_of(message), value_of(message), record.key_schema, record.value_schema})
    bytes_.append(part);
}

// A record's line is its place in this chunk.
void MessageChunk::decode(std::uint32_t worker, ChunkBuilder& out) {
  MessageDecoder& decoder = decoders_[worker];
  for (Topic& topic : topics_) topic.first_lane = out.watches_order() ? out.first_lane_of(topic.name) : 0;
  bool is_in_key_change = false;
  for (std::uint32_t line = 0; line < messages_.size(); ++line) {
    const Message& message = messages_[line];
    if (is_in_key_change && message.half == KeyChangeHalf::kNeither) continue;  // The delete's tombstone.
    // A create may need the record before it to be its delete.
    if (message.role == RecordRole::kVoid && decoder.has_transactions()) continue;
    const std::size_t record_count = out.record_count();
    out.begin_record(line);
    if (message.role == RecordRole::kBegin || message.role >= RecordRole::kCommit) {
      decode_marker(message, out);
      continue;
    }
    if (message.role != RecordRole::kVoid) {
      Topic& topic = topics_[message.topic];
      const auto [key, value] = payloads_of(message);
      const std::uint32_t op_count = out.chunk().op_count();
      const std::uint64_t ignored_count = out.chunk().ignored_count();
      if (out.watches_order() && (decoder.has_transactions() || message.half != KeyChangeHalf::kNeither)) {
        out.set_ordered_by_source();
      } else if (out.watches_order()) {
        out.set_partition(topic.first_lane, message.partition, key ? std::optional(key->bytes) : std::nullopt);
      }
      decoder.start(topic.name, topic.known_tables);
      decoder.decode(key, value, out);
      if (value && out.chunk().op_count() > op_count) topic.fed_tables.insert(decoder.last_table());
      if (out.chunk().ignored_count() > ignored_count) topic.has_ignored_rows = true;
    }
    if (out.record_count() == record_count) continue;
    Link link = is_in_key_change ? Link::kCommit : Link::kAlone;
    is_in_key_change = message.half == KeyChangeHalf::kDelete;
    if (is_in_key_change) link = Link::kBegin;
    out.link_record(message.role == RecordRole::kBystander ? Link::kSkippable : link, out.record_tag());
  }
  out.count_input_bytes(bytes_.size());
  if (!decoder.has_transactions()) out.set_splits_transactions();
  set_position(out);
}

void MessageChunk::decode_marker(const Message& message, ChunkBuilder& out) const {
  out.count_marker();
  if (message.role != RecordRole::kBad)
    out.link_record(message.role == RecordRole::kBegin ? Link::kBegin : Link::kCommit);
  if (message.role != RecordRole::kBad && message.role != RecordRole::kSkip) return;
  const std::optional<Payload> value = payloads_of(message).second;
  out.reject_record(out.record_line(),
                    message.role == RecordRole::kBad
                        ? "the record is not one of Debezium's BEGIN and END markers"
                        : "the transaction that ends here has a change that could not be read",
                    value ? value->bytes : "");
}

void MessageChunk::set_position(ChunkBuilder& out) {
  const auto trace = std::make_shared<Trace>(
      Trace{std::move(topics_), std::move(messages_), std::move(orders_), std::move(on_applied_)});
  const Message* later = nullptr;
  for (auto message = trace->messages.rbegin(); message != trace->messages.rend(); later = &*message++) {
    if (later != nullptr && later->topic == message->topic && later->partition == message->partition &&
        later->role != RecordRole::kBegin) {
      continue;
    }
    Trace::Partition& partition = trace->partitions[{message->topic, message->partition}];
    if (partition.name.empty())
      partition.name = fmt::format("{}[{}]", trace->topics[message->topic].name, message->partition);
    if (partition.witness.offset >= 0 || message->role == RecordRole::kBegin) continue;
    const auto [key, value] = payloads_of(*message);
    partition.witness =
        witness_of(message->offset, key ? key->bytes : "", value ? std::optional(value->bytes) : std::nullopt);
  }
  out.set_input(std::make_shared<Input>(Input{.locate = [trace](std::uint32_t line) {
    const Message& message = trace->messages[line];
    return Place{trace->partitions.at({message.topic, message.partition}).name,
                 static_cast<std::uint64_t>(message.offset)};
  }}));
  out.set_on_applied([trace, &applied = applied_](const DecodedChunk& chunk, std::uint32_t count) {
    trace->apply(applied, chunk, count);
  });
}

std::pair<std::optional<Payload>, std::optional<Payload>> MessageChunk::payloads_of(const Message& message) const {
  std::size_t next = message.begin;
  const auto take = [&](std::size_t size) { return bytes_.view(std::exchange(next, next + size), size); };
  const std::string_view key = take(std::max(message.key_size, 0));
  const std::string_view value = take(std::max(message.value_size, 0));
  const std::string_view key_schema = take(message.key_schema_size);
  const std::string_view value_schema = take(message.value_schema_size);
  return {message.key_size < 0 ? std::nullopt : std::optional(Payload{key, key_schema}),
          message.value_size < 0 ? std::nullopt : std::optional(Payload{value, value_schema})};
}

}  // namespace keyfold
