#include "io/kafka/topic_source.h"

#include <absl/strings/ascii.h>
#include <fmt/core.h>

#include "engine/core/stop_signal.h"
#include "io/errors.h"
#include "io/kafka/topic_submitter.h"
#include "io/log.h"
#include "io/sources/ready_chunk.h"
#include "io/time/civil_time.h"

namespace keyfold {
namespace {

bool has_row_keys(const SourceContext& context) {
  const std::optional<std::uint32_t> table = context.decode.routing.table;
  return context.decode.format->is_database ||
         (table ? context.tables[*table].has_default_key()
                : std::ranges::all_of(context.tables, &TableSpec::has_default_key));
}

// As Debezium puts it into a topic's name.
std::string as_topic_name(std::string collection) {
  std::ranges::replace_if(
      collection, [](char byte) { return !absl::ascii_isalnum(byte) && byte != '.' && byte != '-'; }, '_');
  return collection;
}

class TopicSource final : public Source {
 public:
  TopicSource(KafkaSettings settings, TopicSelection selection, const SourceContext& context)
      : context_(context),
        settings_(std::move(settings)),
        selection_(std::move(selection)),
        admin_(settings_, kConnectPatience),
        checks_(settings_, admin_, context.partitions),
        events_(context.decode) {
    context.progress.is_total_known = false;
    context.progress.has_times = true;
    std::map<std::string, std::uint32_t> counts = find_topics(admin_, selection_);
    if (counts.empty())
      log(LogLevel::kWarning, fmt::format("no topic matches the patterns of source {} yet", context.name));
    if (const std::string& name = context.decode.transaction_topic; !name.empty()) {
      if (const std::optional<std::uint32_t> count = admin_.partition_count(name)) {
        counts[name] = *count;
      } else {
        log(LogLevel::kWarning, fmt::format("the transaction topic {} does not exist yet", name));
      }
    }
    std::size_t total = 1;
    for (const auto& [topic, count] : counts) total += count;
    reader_ = std::make_unique<TopicReader>(settings_, admin_, kConnectPatience,
                                            total + (selection_.has_patterns() ? 16 : 0));
    if (!context.decode.transaction_topic.empty())
      transactions_ = std::make_unique<TransactionMerger>(context_, *reader_, events_,
                                                          [this](const std::string& table) { return carries(table); });
    submitter_ = std::make_unique<TopicSubmitter>(context_, admin_, checks_, *reader_, transactions_.get(), applied_);
    for (const auto& [topic, count] : counts) applied_[add_topic(topic, count).name];
  }

  [[nodiscard]] bool is_live() const override { return true; }

  void read(Intake& intake) override try {
    events_.set_registry_wait({.stop = &intake.stop_signal(), .set_is_waiting = [this](bool is_waiting) {
                                 context_.progress.awaits_registry = is_waiting;
                               }});
    for (SourceTopic& topic : topics_) start(topic, intake);
    while (!intake.stop_signal().is_raised()) {
      const std::uint64_t ticket = reader_->ticket();
      std::size_t count = 0;
      if (transactions_) {
        count = submitter_->submit_transactions(intake);
      } else {
        for (SourceTopic& topic : topics_) count += submitter_->submit_records(topic, intake);
      }
      submitter_->end_pass(count > 0 || context_.progress.lag_records > 0);
      look_around(intake);
      const bool has_caught_up = !is_caught_up_ && reader_->is_caught_up() &&
                                 std::ranges::all_of(topics_, &TopicMerger::holds_no_backlog, &SourceTopic::merger) &&
                                 !(transactions_ && transactions_->is_inside_step());
      if (has_caught_up || (count == 0 && context_.keeps_position)) submitter_->mark_offsets(topics_, intake);
      if (has_caught_up) {
        is_caught_up_ = true;
        intake.report_caught_up();
        if (context_.ends_when_caught_up) return;
      }
      if (count == 0) reader_->wait(ticket, std::chrono::milliseconds(200));
    }
  } catch (const Interrupted&) {
    return;
  }

  [[nodiscard]] Position position() const override { return encode_topic_positions(applied_); }

  void resume(std::string_view position) override {
    for (auto& [name, saved] : decode_topic_positions(position)) {
      const auto topic = std::ranges::find(topics_, name, &SourceTopic::name);
      if (topic == topics_.end()) {
        throw RefusedState(
            fmt::format("source {} no longer reads topic {}, and the state holds its rows", context_.name, name),
            selection_.matches(name) ? "" : "Put it back in 'topics'");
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

  [[nodiscard]] std::string describe_loss(std::string_view old_position, std::string_view kept) override {
    const TopicPositions kept_topics = decode_topic_positions(kept);
    TopicPositions saved;
    try {
      saved = decode_topic_positions(old_position);
    } catch (const std::runtime_error&) {
      saved.clear();  // It was another kind of source.
    }
    for (const SourceTopic& topic : topics_) {
      if (kept_topics.contains(topic.name)) continue;
      std::string cause = checks_.find_trimmed(topic.name, topic.partition_count);
      if (cause.empty()) cause = checks_.find_replacement(topic.name, topic.partition_count, saved[topic.name]);
      if (!cause.empty()) return cause;
    }
    return {};
  }

 private:
  [[nodiscard]] bool holds_markers(const SourceTopic& topic) const {
    return topic.name == context_.decode.transaction_topic;
  }

  SourceTopic& add_topic(const std::string& name, std::uint32_t count) {
    const bool is_debezium = context_.decode.format->is_database;
    SourceTopic& topic =
        topics_.emplace_back(*reader_, events_, name, count, is_debezium, has_row_keys(context_) && !transactions_);
    require_one_partition(topic, count);
    return topic;
  }

  void require_one_partition(const SourceTopic& topic, std::uint32_t count) const {
    if (count == 1 || !holds_markers(topic)) return;
    throw std::runtime_error(
        fmt::format("the transaction topic {} has {} partitions, and only one keeps transactions in commit order; "
                    "create it with one, "
                    "as with a topic.creation group in the connector",
                    topic.name, count));
  }

  // Whether the changes of a table, such as public.orders, come in the source's topics.
  [[nodiscard]] bool carries(const std::string& table) const {
    const std::string& markers = context_.decode.transaction_topic;
    const std::string prefix = markers.substr(0, markers.rfind('.') + 1);
    const std::string ending = '.' + as_topic_name(table);
    bool has_rerouted_topics = false;
    for (const SourceTopic& topic : topics_) {
      if (('.' + topic.name).ends_with(ending)) return true;
      has_rerouted_topics = has_rerouted_topics || !topic.name.starts_with(prefix);
    }
    if (selection_.matches(prefix + ending.substr(1))) return true;
    const Routing& routing = context_.decode.routing;
    const std::size_t dot = table.find('.');
    return has_rerouted_topics && !routing.table && dot != std::string::npos &&
           RowRouter(routing, context_.tables)
                   .look_up({"", std::string_view(table).substr(0, dot), without_schema(table)}) != nullptr;
  }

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
      if (!context_.decode.format->is_database || holds_markers(topic)) continue;
      // The witness is older if the run stopped inside a chunk, and the offset before may be a Kafka transaction's
      // marker.
      for (const std::int64_t offset : std::set{partition.witness.offset, partition.offset - 1}) {
        KafkaMessage last = offset < 0 ? nullptr : checks_.fetcher().fetch(topic.name, number, offset);
        if (last && last->offset < partition.offset) topic.screen.remember(events_.open(std::move(last)));
      }
    }
    if (transactions_ && holds_markers(topic) && !offsets.empty())
      recall_markers(*transactions_, topic.name, offsets[0]);
    if (!offsets.empty() && !topic.marked.has_every_partition) recall_tables(topic);
    reader_->read_partitions(topic.name, topic.partition_count, offsets, context_.partitions);
    if (transactions_) holds_markers(topic) ? transactions_->set_markers(topic) : transactions_->add_topic(topic);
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
    submit_mark(intake, [this, &topic, start = topic.marked] { applied_[topic.name] = start; });
  }

  // A replay may come at any time, so the latest transactions are read again.
  void recall_markers(TransactionMerger& transactions, const std::string& topic, std::int64_t end) {
    const std::int64_t first = admin_.offsets(topic, 0).first;
    const std::int64_t begin = std::max(first, end - static_cast<std::int64_t>(2 * TransactionLog::kRemembered));
    if (begin >= end) return;
    TopicReader reader(settings_, admin_, kConnectPatience);
    reader.read_partitions(topic, 1, {{0, begin}});
    while (reader.next_offset(topic, 0) < end) {
      KafkaMessage message = reader.next(std::chrono::seconds(1));
      if (message && message->offset < end)
        transactions.recall(events_.open(std::move(message)), begin == first && first > 0);
    }
  }

  // Format 1 does not say which tables a topic has fed, so the first event of each partition is asked.
  void recall_tables(SourceTopic& topic) {
    constexpr int kMaxTombstones = 8;
    const DecodeSpec& spec = context_.decode;
    if (!spec.format->is_database || spec.routing.table || spec.routing.table_from) return;
    RowRouter router(spec.routing, context_.tables);
    for (const auto& [number, partition] : topic.marked.partitions) {
      KafkaMessage first = checks_.fetcher().fetch(topic.name, number, admin_.offsets(topic.name, number).first);
      for (int count = 0; first && first->payload == nullptr && count < kMaxTombstones; ++count)
        first = checks_.fetcher().fetch(topic.name, number, first->offset + 1);
      if (!first) continue;
      const RowShaper* table = router.look_up({}, events_.peek(events_.open(std::move(first)), kEventOrigin)["source"]);
      if (table != nullptr) topic.marked.tables.insert(table->table());
    }
  }

  void look_around(Intake& intake) {
    if (since_lag_.elapsed() > std::chrono::milliseconds(100)) {
      context_.progress.lag_records = reader_->lag();
      since_lag_ = {};
    }
    // A transaction may be waiting for a topic that is new.
    const bool is_waiting = transactions_ && transactions_->is_waiting();
    if (since_search_.elapsed() > std::chrono::seconds(is_waiting ? 1 : 5)) look_for_new_topics(intake);
    if (since_look_up_.elapsed() < std::chrono::seconds(5)) return;
    for (SourceTopic& topic : topics_) look_at(topic, intake);
    if (context_.keeps_position) submitter_->mark_offsets(topics_, intake);
    since_look_up_ = {};
  }

  void look_for_new_topics(Intake& intake) {
    since_search_ = {};
    const std::string& markers = context_.decode.transaction_topic;
    const auto is_read = [this](const std::string& name) {
      return std::ranges::count(topics_, name, &SourceTopic::name) > 0;
    };
    if (!selection_.has_patterns() && (markers.empty() || is_read(markers))) return;
    std::map<std::string, std::uint32_t> counts;
    try {
      counts = admin_.partition_counts(std::chrono::seconds(1));
    } catch (const std::runtime_error&) {
      return;  // The brokers are away, which the reader reports.
    }
    for (const auto& [name, count] : counts) {
      if (is_read(name) || (name != markers && !selection_.matches(name))) continue;
      log(LogLevel::kInfo, fmt::format("source {} now reads topic {}", context_.name, name));
      start(add_topic(name, count), intake);
    }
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
        if (loss.empty() || context_.skips_expired)
          reader_->read_partitions(topic.name, *count, {}, context_.partitions);
      }
    } catch (const std::runtime_error&) {
      is_away = true;  // The brokers, which the reader reports.
    }
    if (!replacement.empty()) throw RefusedState(replacement);
    pass_loss(loss);
    topic.partition_count = static_cast<std::uint32_t>(reader_->partition_count(topic.name));
    topic.screen.set_partition_count(topic.partition_count);
    require_one_partition(topic, topic.partition_count);
    if (transactions_ && !holds_markers(topic)) transactions_->add_topic(topic);
    const rd_kafka_message_t* last = topic.screen.last_in(topic.marked.anchor_partition);
    if (!is_away && last != nullptr && last->offset > topic.marked.anchor.offset)
      submitter_->set_anchor(topic, *last, intake);
  }

  SourceContext context_;
  KafkaSettings settings_;
  TopicSelection selection_;
  KafkaAdmin admin_;
  SourceTopicChecks checks_;
  EventReader events_;
  std::unique_ptr<TopicReader> reader_;
  std::deque<SourceTopic> topics_;  // After those two, since it holds their messages.
  std::unique_ptr<TransactionMerger> transactions_;
  std::unique_ptr<TopicSubmitter> submitter_;
  bool is_caught_up_ = false;
  Stopwatch since_lag_;
  Stopwatch since_look_up_;
  Stopwatch since_search_;
  TopicPositions applied_;  // Changed only through OnApplied.
};

}  // namespace

std::unique_ptr<Source> make_topic_source(const KafkaSettings& settings, const TopicSelection& topics,
                                          const SourceContext& context) {
  return std::make_unique<TopicSource>(settings, topics, context);
}

}  // namespace keyfold
