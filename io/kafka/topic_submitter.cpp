#include "io/kafka/topic_submitter.h"

#include <atomic>

#include "engine/core/stop_signal.h"
#include "io/sources/ready_chunk.h"
#include "io/time/civil_time.h"

namespace keyfold {

TopicSubmitter::TopicSubmitter(const SourceContext& context, const KafkaAdmin& admin, SourceTopicChecks& checks,
                               const TopicReader& reader, TransactionMerger* transactions, TopicPositions& applied)
    : context_(context),
      admin_(admin),
      checks_(checks),
      reader_(reader),
      transactions_(transactions),
      applied_(applied) {
  for (std::uint32_t worker = 0; worker < context.worker_count; ++worker)
    decoders_.emplace_back(context.decode, context.tables);
}

std::size_t TopicSubmitter::submit_records(SourceTopic& topic, Intake& intake) {
  constexpr std::size_t kLead = 4;
  std::size_t count = 0;
  while (!is_chunk_full() || topic.merger.is_inside_key_change()) {
    std::optional<TopicRecord> record = topic.merger.next();
    if (!record) break;
    ++count;
    const bool is_void = topic.screen.is_void(*record);
    const std::int32_t partition = record->message->partition;
    const TopicRecord* upcoming = topic.screen.tracks_keys() ? topic.merger.front(partition, kLead) : nullptr;
    if (upcoming != nullptr) topic.screen.prefetch(*upcoming);
    const std::optional<Truncate> truncate = is_void ? std::nullopt : topic.screen.as_truncate(*record);
    add_to_chunk({&topic, std::move(*record), is_void ? RecordRole::kVoid : RecordRole::kAlone}, intake);
    if (!truncate) continue;
    chunk_->set_on_applied(rewind_for(topic, *truncate, partition));
    break;
  }
  submit_chunk(intake);
  return count;
}

std::size_t TopicSubmitter::submit_transactions(Intake& intake) {
  std::size_t count = 0;
  transactions_->look_again();
  for (; !is_chunk_full(); ++count) {
    std::optional<PlacedRecord> placed = transactions_->next();
    if (!placed) break;
    if (placed->record.message && placed->topic->screen.is_void(placed->record)) placed->role = RecordRole::kVoid;
    add_to_chunk(std::move(*placed), intake);
  }
  submit_chunk(intake);
  return count;
}

// A record that is yet to be fetched is younger than any that was, so the last figure may stand for it.
void TopicSubmitter::end_pass(bool has_more) {
  oldest_in_pass_ms_ = std::numeric_limits<std::int64_t>::max();
  if (!has_more) context_.progress.unread_since_ms = 0;
}

bool TopicSubmitter::is_chunk_full() const { return chunk_ && chunk_->size_bytes() >= context_.chunk_bytes; }

void TopicSubmitter::add_to_chunk(PlacedRecord placed, Intake& intake) {
  SourceTopic& topic = *placed.topic;
  const bool is_record = placed.role != RecordRole::kBegin;
  if (is_record && placed.role != RecordRole::kVoid && needs_tables(topic, placed.record)) {
    submit_chunk(intake);
    ask_for_tables(topic, intake);
  }
  if (!chunk_)
    chunk_ = std::make_unique<MessageChunk>(decoders_, applied_, last_chunk_bytes_ + (last_chunk_bytes_ / 8));
  chunk_->add(placed);
  if (!is_record) return;
  if (const std::int64_t time_ms = rd_kafka_message_timestamp(placed.record.message.get(), nullptr);
      time_ms > 0 && time_ms < oldest_in_pass_ms_)
    context_.progress.unread_since_ms = oldest_in_pass_ms_ = time_ms;
  if (!placed.record.is_tombstone() && !std::exchange(topic.has_had_value, true)) topic.has_asked_for_tables = false;
  if (topic.marked.anchor.offset < 0) set_anchor(topic, *placed.record.message, intake);
  topic.screen.remember(std::move(placed.record));
}

void TopicSubmitter::submit_chunk(Intake& intake) {
  if (!chunk_) return;
  last_chunk_bytes_ = std::min(chunk_->size_bytes(), context_.chunk_bytes);
  std::ignore = intake.submit(std::move(chunk_));
}

// A tombstone whose delete was compacted away does not name its table.
bool TopicSubmitter::needs_tables(const SourceTopic& topic, const TopicRecord& record) const {
  return record.message->payload == nullptr && context_.decode.format->is_database && !topic.has_asked_for_tables &&
         !context_.decode.routing.table && !topic.merger.is_inside_key_change() &&
         !(transactions_ && transactions_->is_inside_step());
}

// Waits until all earlier records are applied, and so have shown theirs.
void TopicSubmitter::ask_for_tables(SourceTopic& topic, Intake& intake) {
  const auto is_answered = std::make_shared<std::atomic<bool>>(false);
  const auto tables = std::make_shared<std::set<std::uint32_t>>();
  submit_mark(intake, [this, &topic, is_answered, tables] {
    *tables = applied_[topic.name].tables;
    *is_answered = true;
  });
  while (!*is_answered && !intake.stop_signal().is_raised()) intake.stop_signal().sleep(std::chrono::milliseconds(1));
  if (*is_answered) topic.marked.tables = *tables;
  topic.has_asked_for_tables = true;
}

// Records that come after the truncate and were applied before it are read again. Gives the change of position.
std::function<void()> TopicSubmitter::rewind_for(SourceTopic& topic, const Truncate& truncate,
                                                 std::int32_t own_partition) {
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
  return [this, &topic, truncate, offsets] {
    TopicPosition& applied = applied_[topic.name];
    applied.truncate = truncate;
    for (const auto& [number, offset] : offsets) applied.partitions[number].offset = offset;
  };
}

void TopicSubmitter::set_anchor(SourceTopic& topic, const rd_kafka_message_t& message, Intake& intake) {
  topic.marked.anchor_partition = message.partition;
  topic.marked.anchor = witness_of(message);
  submit_mark(intake, [this, &topic, partition = message.partition, anchor = topic.marked.anchor] {
    applied_[topic.name].anchor_partition = partition;
    applied_[topic.name].anchor = anchor;
  });
}

// A partition also moves without records, past transaction markers. Without these a resumed run could not tell
// expired records from none.
void TopicSubmitter::mark_offsets(std::deque<SourceTopic>& topics, Intake& intake) {
  const std::int64_t now_ms = wall_clock_ms();
  for (SourceTopic& topic : topics) {
    for (std::int32_t number = 0; static_cast<std::uint32_t>(number) < topic.partition_count; ++number) {
      PartitionPosition& marked = topic.marked.partitions[number];
      const std::int64_t offset = topic.merger.next_offset(number);
      const bool is_complete = offset >= reader_.known_end(topic.name, number);
      const bool is_stale = topic.mark_every_ms >= 0 && now_ms - marked.complete_at_ms > topic.mark_every_ms;
      if (offset == marked.offset && !(is_complete && is_stale)) continue;
      marked.offset = offset;
      if (is_complete) marked.complete_at_ms = now_ms;
      submit_mark(intake, [this, &topic, number, marked] {
        PartitionPosition& applied = applied_[topic.name].partitions[number];
        applied.offset = marked.offset;
        applied.complete_at_ms = marked.complete_at_ms;
      });
    }
  }
}

}  // namespace keyfold
