#include "io/kafka/message_chunk.h"

#include <fmt/core.h>

namespace keyfold {

struct MessageChunk::Trace {
  struct Partition {
    std::string name;
    Witness witness;  // Its last record here.
  };

  void apply(TopicPosition& applied, const DecodedChunk& chunk, std::uint32_t count) const {
    const bool is_whole = count == chunk.records().size();
    for (std::uint32_t table = 0; table < table_count; ++table) {
      if (chunk.has_ops(table)) applied.tables.insert(table);
    }
    if (!is_whole) {
      for (const Message& message : std::span(messages).first(chunk.records()[count].line))
        applied.partitions[message.partition].offset = message.offset + 1;
      return;
    }
    for (const auto& [number, partition] : partitions) {
      applied.partitions[number].offset = partition.witness.offset + 1;
      applied.partitions[number].witness = partition.witness;
    }
    if (on_applied) on_applied();
  }

  std::vector<Message> messages;
  std::function<void()> on_applied;
  std::size_t table_count;
  std::map<std::int32_t, Partition> partitions{};
};

void MessageChunk::add(const MergedRecord& record, bool is_void) {
  const rd_kafka_message_t& message = *record.message;
  const auto copy = [this](const void* data, std::size_t size) {
    bytes_.append({static_cast<const char*>(data), size});
    return data == nullptr ? std::nullopt : std::optional(size);
  };
  std::ignore = bytes_.room(0);  // An empty key is not a null key.
  messages_.push_back({message.offset, message.partition, record.half, is_void, bytes_.size(),
                       copy(message.key, message.key_len), copy(message.payload, message.len)});
}

// A record's line is its place in this chunk.
void MessageChunk::decode(std::uint32_t worker, ChunkBuilder& out) {
  MessageDecoder& decoder = decoders_[worker];
  decoder.start(topic_, known_tables_);
  bool is_in_key_change = false;
  for (std::uint32_t line = 0; line < messages_.size(); ++line) {
    const Message& message = messages_[line];
    if (is_in_key_change && message.half == KeyChangeHalf::kNeither) continue;  // The delete's tombstone.
    const std::size_t record_count = out.record_count();
    out.begin_record(line);
    if (!message.is_void) decoder.decode(key_of(message), value_of(message), out);
    if (out.record_count() == record_count) continue;
    Link link = is_in_key_change ? Link::kCommit : Link::kAlone;
    is_in_key_change = message.half == KeyChangeHalf::kDelete;
    if (is_in_key_change) link = Link::kBegin;
    out.link_record(link, out.record_tag());
  }
  out.count_input_bytes(bytes_.size());
  out.set_splits_transactions();
  set_position(out);
}

void MessageChunk::set_position(ChunkBuilder& out) {
  const auto trace =
      std::make_shared<Trace>(Trace{std::move(messages_), std::move(on_applied_), decoders_.front().table_count()});
  for (auto message = trace->messages.rbegin(); message != trace->messages.rend(); ++message) {
    if (trace->partitions.contains(message->partition)) continue;
    char* const key = bytes_.data() + message->begin;
    const rd_kafka_message_t last{.payload = message->value_size ? key + message->key_size.value_or(0) : nullptr,
                                  .len = message->value_size.value_or(0),
                                  .key = message->key_size ? key : nullptr,
                                  .key_len = message->key_size.value_or(0),
                                  .offset = message->offset};
    trace->partitions[message->partition] = {fmt::format("{}[{}]", topic_, message->partition), witness_of(last)};
  }
  out.set_input(std::make_shared<Input>(Input{.locate = [trace](std::uint32_t line) {
    const Message& message = trace->messages[line];
    return Place{trace->partitions.at(message.partition).name, static_cast<std::uint64_t>(message.offset)};
  }}));
  out.set_on_applied([trace, &applied = applied_](const DecodedChunk& chunk, std::uint32_t count) {
    trace->apply(applied, chunk, count);
  });
}

std::optional<std::string_view> MessageChunk::key_of(const Message& message) const {
  return message.key_size ? std::optional(bytes_.view(message.begin, *message.key_size)) : std::nullopt;
}

std::optional<std::string_view> MessageChunk::value_of(const Message& message) const {
  const std::size_t begin = message.begin + message.key_size.value_or(0);
  return message.value_size ? std::optional(bytes_.view(begin, *message.value_size)) : std::nullopt;
}

}  // namespace keyfold
