// Records of one topic, in the order in which they are to be applied. They are copies, since librdkafka's must not
// outlive its handle.
#pragma once

#include <deque>
#include <functional>

#include "io/kafka/message_decoder.h"
#include "io/kafka/topic_merger.h"
#include "io/kafka/topic_position.h"

namespace keyfold {

class MessageChunk final : public Chunk {
 public:
  // `applied` is changed only through OnApplied.
  MessageChunk(std::deque<MessageDecoder>& decoders, std::string topic, TopicPosition& applied)
      : decoders_(decoders), topic_(std::move(topic)), applied_(applied) {}

  // One that `is_void` only moves the position.
  void add(const MergedRecord& record, bool is_void);
  [[nodiscard]] std::size_t size_bytes() const { return bytes_.size() + messages_.size(); }
  // Where tombstones go if nothing else tells.
  void set_known_tables(std::set<std::uint32_t> tables) { known_tables_ = std::move(tables); }
  // It runs once all the records are applied.
  void set_on_applied(std::function<void()> on_applied) { on_applied_ = std::move(on_applied); }

  void decode(std::uint32_t worker, ChunkBuilder& out) override;

 private:
  struct Message {
    std::int64_t offset;
    std::int32_t partition;
    KeyChangeHalf half;
    bool is_void;
    std::size_t begin;
    std::optional<std::size_t> key_size;
    std::optional<std::size_t> value_size;
  };
  // What outlasts the bytes.
  struct Trace;

  [[nodiscard]] std::optional<std::string_view> key_of(const Message& message) const;
  [[nodiscard]] std::optional<std::string_view> value_of(const Message& message) const;
  void set_position(ChunkBuilder& out);

  std::deque<MessageDecoder>& decoders_;  // By worker.
  std::string topic_;
  TopicPosition& applied_;
  std::set<std::uint32_t> known_tables_;
  std::function<void()> on_applied_;
  ByteBuffer bytes_;
  std::vector<Message> messages_;
};

}  // namespace keyfold
