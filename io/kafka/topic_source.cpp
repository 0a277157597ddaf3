#include "io/kafka/topic_source.h"

#include <fmt/core.h>

#include <atomic>

#include "engine/core/stop_signal.h"
#include "io/errors.h"
#include "io/kafka/message_chunk.h"
#include "io/kafka/record_screen.h"
#include "io/kafka/source_topic_checks.h"
#include "io/log.h"
#include "io/sources/ready_chunk.h"

namespace keyfold {
namespace {

struct SourceTopic {
  SourceTopic(TopicReader& reader, const std::string& topic, std::uint32_t count, bool is_debezium, bool has_row_keys)
      : name(topic),
        partition_count(count),
        merger(reader, topic, is_debezium),
        screen(topic, is_debezium, has_row_keys) {}

  std::string name;
  std::uint32_t partition_count;
  TopicMerger merger;
  RecordScreen screen;
  TopicPosition marked;             // The offsets and times of the latest marks, the anchor, and the known tables.
  std::int64_t mark_every_ms = -1;  // How stale an idle partition's time may get. Negative if it does not matter.
  bool has_had_value = false;
  bool has_asked_for_tables = false;
};

bool has_row_keys(const SourceContext& context) {
  const std::optional<std::uint32_t> table = context.decode.routing.table;
  return context.decode.format->is_database ||
         (table ? context.tables[*table].has_default_key()
                : std::ranges::all_of(context.tables, &TableSpec::has_default_key));
}

std::map<std::string, std::uint32_t> count_partitions(KafkaAdmin& admin, const std::vector<std::string>& topics) {
  std::map<std::string, std::uint32_t> counts;
  for (const std::string& topic : topics) {
    const std::optional<std::uint32_t> count = admin.partition_count(topic);
    if (!count) throw std::runtime_error(fmt::format("the source topic {} does not exist", topic));
    counts[topic] = *count;
  }
  return counts;
}

class TopicSource final : public Source {
 public:
  TopicSource(KafkaSettings settings, const std::vector<std::string>& topics, const SourceContext& context)
      : context_(context),
        settings_(std::move(settings)),
        admin_(settings_, kConnectPatience),
        checks_(settings_, admin_) {
    context.progress.is_total_known = false;
    for (std::uint32_t worker = 0; worker < context.worker_count; ++worker)
      decoders_.emplace_back(context.decode, context.tables);
    const std::map<std::string, std::uint32_t> counts = count_partitions(admin_, topics);
    std::size_t total = 0;
    for (const auto& [topic, count] : counts) total += count;
    reader_ = std::make_unique<TopicReader>(settings_, admin_, kConnectPatience, total);
    for (const auto& [topic, count] : counts) {
      topics_.emplace_back(*reader_, topic, count, context.decode.format->is_database, has_row_keys(context));
      applied_[topic];
    }
  }

  [[nodiscard]] bool is_live() const override { return true; }

  void read(Intake& intake) override {
    for (SourceTopic& topic : topics_) start(topic, intake);
    while (!intake.stop_signal().is_raised()) {
      const std::uint64_t ticket = reader_->ticket();
      std::size_t count = 0;
      for (SourceTopic& topic : topics_) count += submit_chunk(topic, intake);
      look_around(intake);
      const bool has_caught_up = !is_caught_up_ && reader_->is_caught_up() &&
                                 std::ranges::all_of(topics_, &TopicMerger::holds_no_backlog, &SourceTopic::merger);
      if (has_caught_up || (count == 0 && context_.keeps_position)) mark_offsets(intake);
      if (has_caught_up) {
        is_caught_up_ = true;
        intake.report_caught_up();
        if (context_.ends_when_caught_up) return;
      }
      if (count == 0) reader_->wait(ticket, std::chrono::milliseconds(200));
    }
  }

  [[nodiscard]] Position position() const override { return encode_topic_positions(applied_); }

  void resume(std::string_view position) override {
    for (auto& [name, saved] : decode_topic_positions(position)) {
      const auto topic = std::ranges::find(topics_, name, &SourceTopic::name);
      if (topic == topics_.end()) {
        throw RefusedState(
            fmt::format("source {} no longer reads topic {}, and the state holds its rows", context_.name, name),
            "Put it back in 'topics'");
      }
      if (const std::string cause = checks_.find_replacement(name, topic->partition_count, saved); !cause.empty())
        throw RefusedState(cause);
      pass_loss(checks_.find_expired(name, topic->partition_count, saved));
      for (auto& [number, partition] : saved.partitions)
        partition.offset = std::max(partition.offset, admin_.offsets(name, number).first);
      if (pass_loss(checks_.find_missed_deletes(name, saved))) {
        for (auto& [number, partition] : saved.partitions) partition.complete_at_ms = 0;
      }
      applied_[name] = topic->marked = saved;
    }
  }

  [[nodiscard]] std::string describe_loss(std::string_view old_position) override {
    TopicPositions saved;
    try {
      saved = decode_topic_positions(old_position);
    } catch (const std::runtime_error&) {
      saved.clear();  // It was another kind of source.
    }
    for (const SourceTopic& topic : topics_) {
      std::string cause = checks_.find_trimmed(topic.name, topic.partition_count);
      if (cause.empty()) cause = checks_.find_replacement(topic.name, topic.partition_count, saved[topic.name]);
      if (!cause.empty()) return cause;
    }
    return {};
  }

 private:
  // True if there is a loss, and the user has accepted it.
  bool pass_loss(const std::string& cause) const {
    if (cause.empty()) return false;
    if (!context_.skips_expired)
      throw RefusedState(cause, "Run with --skip-expired to keep the state and go on without those changes");
    log(LogLevel::kWarning, cause + "; going on without them");
    return true;
  }

  void start(SourceTopic& topic, Intake& intake) {
    std::map<std::int32_t, std::int64_t> offsets;
    topic.screen.set_partition_count(topic.partition_count);
    topic.screen.set_truncate(topic.marked.truncate);
    for (const auto& [number, partition] : topic.marked.partitions) {
      offsets[number] = partition.offset;
      if (!context_.decode.format->is_database || partition.witness.offset < 0) continue;
      KafkaMessage last = checks_.fetcher().fetch(topic.name, number, partition.witness.offset);
      if (last && last->offset < partition.offset) topic.screen.remember(std::move(last));
    }
    if (!offsets.empty() && !topic.marked.has_every_partition) recall_tables(topic);
    reader_->read_partitions(topic.name, topic.partition_count, offsets);
    if (!context_.keeps_position) return;
    if (const auto retention = checks_.tombstone_retention(topic.name))
      topic.mark_every_ms = std::max<std::int64_t>(retention->count() / 4, 1000);
    // Every partition gets into the position at once, so that one that is missing from it was added later.
    for (std::int32_t number = 0; static_cast<std::uint32_t>(number) < topic.partition_count; ++number) {
      PartitionPosition& partition = topic.marked.partitions[number];
      partition.offset = topic.merger.next_offset(number);
      if (partition.complete_at_ms == 0) partition.complete_at_ms = wall_clock_ms();
    }
    topic.marked.has_every_partition = true;
    topic.marked.id = admin_.topic_id(topic.name);
    submit_mark(intake, [&applied = applied_.at(topic.name), start = topic.marked] { applied = start; });
  }

  // Format 1 does not say which tables a topic has fed, so the first event of each partition is asked.
  void recall_tables(SourceTopic& topic) {
    constexpr int kMaxTombstones = 8;
    const DecodeSpec& spec = context_.decode;
    if (!spec.format->is_database || spec.routing.table || spec.routing.table_from) return;
    RowRouter router(spec.routing, context_.tables);
    JsonParser parser;
    for (const auto& [number, partition] : topic.marked.partitions) {
      KafkaMessage first = checks_.fetcher().fetch(topic.name, number, admin_.offsets(topic.name, number).first);
      for (int count = 0; first && first->payload == nullptr && count < kMaxTombstones; ++count)
        first = checks_.fetcher().fetch(topic.name, number, first->offset + 1);
      if (!first) continue;
      const JsonValue source = without_connect_wrapper(parser.parse(value_of(*first)))["source"];
      const auto text = [source](std::string_view name) {
        std::string scratch;
        return std::string(source[name].is_string() ? source[name].text(scratch) : "");
      };
      const bool has_schema = source["schema"].is_string();
      const RowShaper* table =
          router.look_up({has_schema ? text("db") : "", text(has_schema ? "schema" : "db"), text("table")});
      if (table != nullptr) topic.marked.tables.insert(table->table());
    }
  }

  // Gives the number of records.
  std::size_t submit_chunk(SourceTopic& topic, Intake& intake) {
    std::unique_ptr<MessageChunk> chunk;
    const auto submit = [&] {
      if (!chunk) return;
      chunk->set_known_tables(topic.marked.tables);
      std::ignore = intake.submit(std::move(chunk));
    };
    std::size_t count = 0;
    while (!chunk || chunk->size_bytes() < context_.chunk_bytes || topic.merger.is_inside_key_change()) {
      std::optional<MergedRecord> record = topic.merger.next();
      if (!record) break;
      ++count;
      const bool is_void = topic.screen.is_void(*record);
      if (!is_void && needs_tables(topic, *record)) {
        submit();
        ask_for_tables(topic, intake);
      }
      if (!chunk) chunk = std::make_unique<MessageChunk>(decoders_, topic.name, applied_.at(topic.name));
      chunk->add(*record, is_void);
      const bool is_first_value = record->message->payload != nullptr && !std::exchange(topic.has_had_value, true);
      if (is_first_value) topic.has_asked_for_tables = false;
      if (topic.marked.anchor.offset < 0) set_anchor(topic, *record->message, intake);
      const std::int32_t partition = record->message->partition;
      const std::optional<Truncate> truncate = is_void ? std::nullopt : topic.screen.as_truncate(*record);
      topic.screen.remember(std::move(record->message));
      if (!truncate) continue;
      chunk->set_on_applied(rewind_for(topic, *truncate, partition));
      break;
    }
    submit();
    return count;
  }

  // A tombstone whose delete was compacted away does not name its table.
  [[nodiscard]] bool needs_tables(const SourceTopic& topic, const MergedRecord& record) const {
    return record.message->payload == nullptr && context_.decode.format->is_database && !topic.has_asked_for_tables &&
           !context_.decode.routing.table && !topic.merger.is_inside_key_change();
  }

  // Waits until all earlier records are applied, and so have shown theirs.
  void ask_for_tables(SourceTopic& topic, Intake& intake) {
    const auto is_answered = std::make_shared<std::atomic<bool>>(false);
    const auto tables = std::make_shared<std::set<std::uint32_t>>();
    submit_mark(intake, [&applied = applied_.at(topic.name), is_answered, tables] {
      *tables = applied.tables;
      *is_answered = true;
    });
    while (!*is_answered && !intake.stop_signal().is_raised()) intake.stop_signal().sleep(std::chrono::milliseconds(1));
    if (*is_answered) topic.marked.tables = *tables;
    topic.has_asked_for_tables = true;
  }

  // Records that come after the truncate and were applied before it are read again. Gives the change of position.
  std::function<void()> rewind_for(SourceTopic& topic, const Truncate& truncate, std::int32_t own_partition) {
    topic.screen.set_truncate(truncate);
    std::map<std::int32_t, std::int64_t> offsets;
    for (std::int32_t number = 0; static_cast<std::uint32_t>(number) < topic.partition_count; ++number) {
      if (number == own_partition) continue;
      const std::optional<std::int64_t> offset =
          topic.screen.find_overtaking(number, checks_.fetcher(), admin_.offsets(topic.name, number).first);
      if (!offset) continue;
      topic.merger.seek(number, *offset);
      offsets[number] = topic.marked.partitions[number].offset = *offset;
    }
    return [&applied = applied_.at(topic.name), truncate, offsets] {
      applied.truncate = truncate;
      for (const auto& [number, offset] : offsets) applied.partitions[number].offset = offset;
    };
  }

  void set_anchor(SourceTopic& topic, const rd_kafka_message_t& message, Intake& intake) {
    topic.marked.anchor_partition = message.partition;
    topic.marked.anchor = witness_of(message);
    submit_mark(intake,
                [&applied = applied_.at(topic.name), partition = message.partition, anchor = topic.marked.anchor] {
                  applied.anchor_partition = partition;
                  applied.anchor = anchor;
                });
  }

  // A partition also moves without records, past transaction markers. Without these a resumed run could not tell
  // expired records from none.
  void mark_offsets(Intake& intake) {
    const std::int64_t now_ms = wall_clock_ms();
    for (SourceTopic& topic : topics_) {
      for (std::int32_t number = 0; static_cast<std::uint32_t>(number) < topic.partition_count; ++number) {
        PartitionPosition& marked = topic.marked.partitions[number];
        const std::int64_t offset = topic.merger.next_offset(number);
        const bool is_complete = offset >= reader_->known_end(topic.name, number);
        const bool is_stale = topic.mark_every_ms >= 0 && now_ms - marked.complete_at_ms > topic.mark_every_ms;
        if (offset == marked.offset && !(is_complete && is_stale)) continue;
        marked.offset = offset;
        if (is_complete) marked.complete_at_ms = now_ms;
        submit_mark(intake, [&applied = applied_.at(topic.name), number, marked] {
          applied.partitions[number].offset = marked.offset;
          applied.partitions[number].complete_at_ms = marked.complete_at_ms;
        });
      }
    }
  }

  void look_around(Intake& intake) {
    if (since_lag_.elapsed() > std::chrono::milliseconds(100)) {
      context_.progress.lag_records = reader_->lag();
      since_lag_ = {};
    }
    if (since_look_up_.elapsed() < std::chrono::seconds(5)) return;
    for (SourceTopic& topic : topics_) look_at(topic, intake);
    if (context_.keeps_position) mark_offsets(intake);
    since_look_up_ = {};
  }

  // For new partitions, and for a topic that was replaced between two fetches.
  void look_at(SourceTopic& topic, Intake& intake) {
    bool is_away = false;
    std::string replacement;
    std::string loss;
    try {
      const std::optional<std::uint32_t> count = admin_.partition_count(topic.name, std::chrono::seconds(1));
      if (!count) return;
      replacement = checks_.find_replacement(topic.name, topic.marked.anchor_partition, topic.marked.anchor);
      if (*count > topic.partition_count) {
        TopicPosition known{.has_every_partition = true};
        for (std::uint32_t number = 0; number < topic.partition_count; ++number)
          known.partitions[static_cast<std::int32_t>(number)].offset = std::numeric_limits<std::int64_t>::max();
        loss = checks_.find_expired(topic.name, *count, known);
        if (loss.empty() || context_.skips_expired) reader_->read_partitions(topic.name, *count);
      }
    } catch (const std::runtime_error&) {
      is_away = true;  // The brokers, which the reader reports.
    }
    if (!replacement.empty()) throw RefusedState(replacement);
    pass_loss(loss);
    topic.partition_count = static_cast<std::uint32_t>(reader_->partition_count(topic.name));
    topic.screen.set_partition_count(topic.partition_count);
    const rd_kafka_message_t* last = topic.screen.last_in(topic.marked.anchor_partition);
    if (!is_away && last != nullptr && last->offset > topic.marked.anchor.offset) set_anchor(topic, *last, intake);
  }

  SourceContext context_;
  KafkaSettings settings_;
  KafkaAdmin admin_;
  SourceTopicChecks checks_;
  std::unique_ptr<TopicReader> reader_;
  std::deque<SourceTopic> topics_;       // After those two, since it holds their messages.
  std::deque<MessageDecoder> decoders_;  // By worker.
  bool is_caught_up_ = false;
  Stopwatch since_lag_;
  Stopwatch since_look_up_;
  TopicPositions applied_;  // Changed only through OnApplied.
};

}  // namespace

std::unique_ptr<Source> make_topic_source(const KafkaSettings& settings, const std::vector<std::string>& topics,
                                          const SourceContext& context) {
  return std::make_unique<TopicSource>(settings, topics, context);
}

}  // namespace keyfold
