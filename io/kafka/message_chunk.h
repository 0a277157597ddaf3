// Records of a source's topics, in the order in which they are to be applied. They are copies, since librdkafka's must
// not outlive its handle.
#pragma once

#include <deque>
#include <functional>

#include "io/kafka/message_decoder.h"
#include "io/kafka/source_topic.h"

namespace keyfold {

class MessageChunk final : public Chunk {
 public:
  // `applied` is changed only through OnApplied.
  MessageChunk(std::deque<MessageDecoder>& decoders, TopicPositions& applied, std::size_t expected_bytes);

  void add(const PlacedRecord& placed);
  [[nodiscard]] std::size_t size_bytes() const { return bytes_.size() + messages_.size(); }
  // It runs once all the records are applied.
  void set_on_applied(std::function<void()> on_applied) { on_applied_ = std::move(on_applied); }

  void decode(std::uint32_t worker, ChunkBuilder& out) override;

 private:
  struct Topic {
    const SourceTopic* source;  // Only to tell them apart.
    std::string name;
    std::set<std::uint32_t> known_tables;  // Where tombstones go if nothing else tells.
    std::set<std::uint32_t> fed_tables{};
    bool has_ignored_rows = false;
    std::uint64_t first_lane = 0;
  };
  struct Message {
    std::int64_t offset;
    std::int32_t partition;
    std::uint32_t topic;
    std::size_t begin;
    std::int32_t key_size;  // These two are negative for null.
    std::int32_t value_size;
    std::uint32_t key_schema_size;
    std::uint32_t value_schema_size;
    KeyChangeHalf half;
    RecordRole role;
  };
  // What outlasts the bytes.
  struct Trace;

  [[nodiscard]] std::pair<std::optional<Payload>, std::optional<Payload>> payloads_of(const Message& message) const;
  void decode_marker(const Message& message, ChunkBuilder& out) const;
  void set_position(ChunkBuilder& out);

  std::deque<MessageDecoder>& decoders_;  // By worker.
  TopicPositions& applied_;
  std::function<void()> on_applied_;
  ByteBuffer bytes_;
  std::vector<Topic> topics_;
  std::vector<Message> messages_;
  std::vector<std::pair<std::uint32_t, CommitOrder>> orders_;  // By message, of those that have one.
};

}  // namespace keyfold
