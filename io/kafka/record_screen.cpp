#include "io/kafka/record_screen.h"

#include <fmt/core.h>

#include "engine/core/hash.h"
#include "io/json/json_text.h"
#include "io/log.h"

namespace keyfold {

bool RecordScreen::is_void(const MergedRecord& record) {
  const rd_kafka_message_t& message = *record.message;
  if (is_debezium_ && (message.payload == nullptr ? follows_its_delete(message) : is_before_truncate(record)))
    return true;
  return has_row_keys_ && partitions_.size() > 1 && message.key != nullptr && is_superseded(record);
}

void RecordScreen::remember(KafkaMessage message) {
  KafkaMessage& last = partitions_.at(static_cast<std::size_t>(message->partition)).last;
  last = std::move(message);
}

// Such a tombstone is only for compaction. After a key shift, its key may already be another row's.
bool RecordScreen::follows_its_delete(const rd_kafka_message_t& tombstone) {
  const rd_kafka_message_t* last = last_in(tombstone.partition);
  return last != nullptr && key_of(*last) == key_of(tombstone) && peek_at_event(*last, parser_).op == 'd';
}

bool RecordScreen::is_before_truncate(const MergedRecord& record) {
  Partition& partition = partitions_[record.message->partition];
  if (truncate_.table.empty() || partition.is_past_truncate) return false;
  const ChangeEvent event = peek_at_event(*record.message, parser_);
  if (event.table != truncate_.table) return false;
  partition.is_past_truncate = !truncate_.removes(event, record.time_ms);
  if (!partition.is_past_truncate && record.time_ms > truncate_.time_ms &&
      !std::exchange(has_warned_of_truncate_, true)) {
    log(LogLevel::kWarning,
        fmt::format("dropping records that were sent after a truncate but come before it in the database's log, from "
                    "offset {} of {}[{}]",
                    record.message->offset, topic_, record.message->partition));
  }
  return !partition.is_past_truncate;
}

// Merging puts a backlog in order of time. This catches what is left, and tells the user.
bool RecordScreen::is_superseded(const MergedRecord& record) {
  constexpr std::size_t kSlotCount = 1 << 17;
  const rd_kafka_message_t& message = *record.message;
  seen_keys_.resize(kSlotCount);
  const std::uint64_t hash = hash_of(key_of(message));
  SeenKey& seen = seen_keys_[hash % kSlotCount];
  const bool has_moved = seen.hash == hash && seen.partition != message.partition;
  if (has_moved && !std::exchange(has_warned_, true)) {
    log(LogLevel::kWarning,
        fmt::format("the key {} is in partitions {} and {} of topic {}, as after partitions are added; such keys' "
                    "records are ordered by their time",
                    excerpt(key_of(message), 200), seen.partition, message.partition, topic_));
  }
  if (has_moved && record.time_ms < seen.time_ms) return true;
  seen = {hash, record.time_ms, message.partition};
  return false;
}

std::optional<Truncate> RecordScreen::as_truncate(const MergedRecord& record) {
  if (!is_debezium_ || partitions_.size() == 1 || record.message->key_len > 0) return std::nullopt;
  ChangeEvent event = peek_at_event(*record.message, parser_);
  if (event.op != 't') return std::nullopt;
  return Truncate{std::move(event.table), std::move(event.log_position), record.time_ms, event.source_time_ms};
}

void RecordScreen::set_truncate(Truncate truncate) {
  truncate_ = std::move(truncate);
  for (Partition& partition : partitions_) partition.is_past_truncate = false;
}

// It steps back ever further. Going too far does no harm, since what comes before the truncate is screened out.
std::optional<std::int64_t> RecordScreen::find_overtaking(std::size_t partition, RecordFetcher& fetcher,
                                                          std::int64_t first_offset) {
  const auto is_removed = [this](const rd_kafka_message_t& message) {
    const ChangeEvent event = peek_at_event(message, parser_);
    return event.op != '\0' && truncate_.removes(event, rd_kafka_message_timestamp(&message, nullptr));
  };
  const rd_kafka_message_t* last = last_in(partition);
  if (last == nullptr || is_removed(*last)) return std::nullopt;
  std::int64_t offset = last->offset;
  for (std::int64_t stride = 8; offset > first_offset; stride *= 8) {
    offset = std::max(first_offset, offset - stride);
    const KafkaMessage earlier = fetcher.fetch(topic_, static_cast<std::int32_t>(partition), offset);
    if (earlier && is_removed(*earlier)) break;
  }
  partitions_[partition].last.reset();
  return offset;
}

}  // namespace keyfold
