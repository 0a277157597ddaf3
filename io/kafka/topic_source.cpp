#include "io/kafka/topic_source.h"

#include <fmt/core.h>

#include <deque>

#include "engine/core/stop_signal.h"
#include "engine/core/stopwatch.h"
#include "engine/core/wire.h"
#include "io/errors.h"
#include "io/kafka/admin.h"
#include "io/kafka/message_decoder.h"
#include "io/kafka/topic_reader.h"
#include "io/sources/ready_chunk.h"

namespace keyfold {
namespace {

using Offsets = std::map<std::int32_t, std::int64_t>;  // The next to read, by partition.

// Consecutive records of one partition. They are copies, since librdkafka's must not outlive its handle.
struct MessageChunk final : Chunk {
  struct Message {
    std::uint32_t line;  // Its offset, from the chunk's first.
    std::optional<std::size_t> key_size;
    std::optional<std::size_t> value_size;
  };

  void add(const rd_kafka_message_t& message) {
    const auto copy = [this](const void* data, std::size_t size) {
      bytes.append({static_cast<const char*>(data), size});
      return data == nullptr ? std::nullopt : std::optional(size);
    };
    messages.push_back({static_cast<std::uint32_t>(message.offset - first_offset), copy(message.key, message.key_len),
                        copy(message.payload, message.len)});
  }

  void decode(std::uint32_t worker, ChunkBuilder& out) override {
    std::size_t position = 0;
    const auto next = [&](std::optional<std::size_t> size) {
      return size ? std::optional(bytes.view(std::exchange(position, position + *size), *size)) : std::nullopt;
    };
    for (const Message& message : messages) {
      const std::optional<std::string_view> key = next(message.key_size);
      (*decoders)[worker].decode(topic, key, next(message.value_size), message.line, out);
    }
    out.set_input(std::make_shared<Input>(
        Input{fmt::format("{}[{}]", topic, partition), static_cast<std::uint64_t>(first_offset)}));
    out.count_input_bytes(bytes.size());
    out.set_on_applied([applied = applied, partition = partition, first = first_offset, end = messages.back().line + 1](
                           const DecodedChunk& chunk, std::uint32_t count) {
      (*applied)[partition] = first + (count < chunk.records().size() ? chunk.records()[count].line : end);
    });
  }

  std::deque<MessageDecoder>* decoders = nullptr;
  Offsets* applied = nullptr;
  std::string topic;
  std::int32_t partition = 0;
  std::int64_t first_offset = 0;
  ByteBuffer bytes;
  std::vector<Message> messages;
};

class TopicSource final : public Source {
 public:
  TopicSource(const KafkaSettings& settings, const std::vector<std::string>& topics, const SourceContext& context)
      : context_(context), admin_(settings, kConnectPatience), reader_(settings, admin_, kConnectPatience) {
    context.progress.is_total_known = false;
    for (std::uint32_t worker = 0; worker < context.worker_count; ++worker)
      decoders_.emplace_back(context.decode, context.tables);
    for (const std::string& topic : topics) {
      const std::optional<std::uint32_t> count = admin_.partition_count(topic);
      if (!count) throw std::runtime_error(fmt::format("the source topic {} does not exist", topic));
      partition_counts_[topic] = *count;
      applied_[topic];
    }
  }

  [[nodiscard]] bool is_live() const override { return true; }

  void read(Intake& intake) override {
    constexpr std::chrono::milliseconds kIdleWait{200};
    for (const auto& [topic, count] : partition_counts_) reader_.read_partitions(topic, count);
    while (!intake.stop_signal().is_raised()) {
      if (reader_.is_caught_up()) {
        if (!is_caught_up_) {
          submit(intake);
          mark_offsets(intake);
        }
        is_caught_up_ = true;
        intake.report_caught_up();
        if (context_.ends_when_caught_up) return;
      }
      if (const KafkaMessage message = reader_.next(chunk_ ? std::chrono::milliseconds(0) : kIdleWait)) {
        add(*message, intake);
      } else {
        submit(intake);
        if (context_.keeps_position) mark_offsets(intake);
      }
    }
  }

  [[nodiscard]] Position position() const override {
    ByteBuffer out;
    std::string description;
    for (const auto& [topic, offsets] : applied_) {
      for (const auto& [partition, offset] : offsets) {
        put_bytes(out, topic);
        put_number(out, static_cast<std::uint64_t>(partition));
        put_number(out, static_cast<std::uint64_t>(offset));
        description += fmt::format("{}{}[{}] offset {}", description.empty() ? "" : ", ", topic, partition, offset);
      }
    }
    return {std::string(out.view()), description};
  }

  void resume(std::string_view position) override {
    for (WireReader in(position); !in.empty();) {
      Offsets& offsets = applied_[std::string(in.bytes())];
      const auto partition = static_cast<std::int32_t>(in.number());
      offsets[partition] = static_cast<std::int64_t>(in.number());
    }
    try {
      for (const auto& [topic, count] : partition_counts_) reader_.read_partitions(topic, count, applied_[topic]);
    } catch (const std::out_of_range& error) {
      throw RefusedState(fmt::format("{}: records have expired, or the topic was recreated", error.what()));
    }
  }

 private:
  void add(const rd_kafka_message_t& message, Intake& intake) {
    const std::string_view topic = rd_kafka_topic_name(message.rkt);
    if (chunk_ && (chunk_->partition != message.partition || chunk_->topic != topic ||
                   chunk_->bytes.size() + chunk_->messages.size() >= context_.chunk_bytes ||
                   message.offset - chunk_->first_offset > std::numeric_limits<std::int32_t>::max())) {
      submit(intake);
    }
    if (!chunk_) {
      chunk_ = std::make_unique<MessageChunk>();
      chunk_->decoders = &decoders_;
      chunk_->topic = topic;
      chunk_->applied = &applied_.at(chunk_->topic);
      chunk_->partition = message.partition;
      chunk_->first_offset = message.offset;
    }
    chunk_->add(message);
  }

  void submit(Intake& intake) {
    if (chunk_) std::ignore = intake.submit(std::move(chunk_));
    if (since_lag_.elapsed() > std::chrono::milliseconds(100)) {
      context_.progress.lag_records = reader_.lag();
      since_lag_ = {};
    }
    if (since_look_up_.elapsed() > std::chrono::seconds(5)) {
      add_new_partitions();
      since_look_up_ = {};
    }
  }

  // A partition also moves without records: where it starts, and past transaction markers. Without
  // these a resumed run could not tell expired records from none.
  void mark_offsets(Intake& intake) {
    for (const auto& [topic, count] : partition_counts_) {
      for (std::size_t number = 0; number < reader_.partition_count(topic); ++number) {
        const auto partition = static_cast<std::int32_t>(number);
        const std::int64_t offset = reader_.next_offset(topic, number);
        const auto [marked, is_new] = marked_[topic].try_emplace(partition, offset);
        if (!is_new && std::exchange(marked->second, offset) == offset) continue;
        submit_mark(intake, [&applied = applied_.at(topic), partition, offset] { applied[partition] = offset; });
      }
    }
  }

  void add_new_partitions() {
    for (const auto& [topic, count] : partition_counts_) {
      std::optional<std::uint32_t> latest;
      try {
        latest = admin_.partition_count(topic, std::chrono::seconds(1));
        if (latest) reader_.read_partitions(topic, *latest);
      } catch (const std::runtime_error&) {
        return;  // The brokers are away, which the reader reports.
      }
    }
  }

  SourceContext context_;
  KafkaAdmin admin_;
  TopicReader reader_;
  std::map<std::string, std::uint32_t> partition_counts_;  // At the start.
  std::deque<MessageDecoder> decoders_;                    // By worker.
  std::unique_ptr<MessageChunk> chunk_;
  bool is_caught_up_ = false;
  Stopwatch since_lag_;
  Stopwatch since_look_up_;
  std::map<std::string, Offsets> marked_;
  std::map<std::string, Offsets> applied_;  // The offsets change only through OnApplied.
};

}  // namespace

std::unique_ptr<Source> make_topic_source(const KafkaSettings& settings, const std::vector<std::string>& topics,
                                          const SourceContext& context) {
  return std::make_unique<TopicSource>(settings, topics, context);
}

}  // namespace keyfold
