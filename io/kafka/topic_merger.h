// Puts one topic's partitions into one order. Owned by a source's reader.
//
// Kafka has no order between partitions, and three things need one: a key that moved when the topic gained partitions,
// a Debezium key change, and a truncate. So records go by their time, and the two halves of a key change go together.
// Only a partition with a backlog is waited for, so a live record is not held up by an idle partition.
#pragma once

#include <deque>
#include <optional>

#include "io/kafka/change_event.h"

namespace keyfold {

struct MergedRecord {
  KafkaMessage message;
  std::int64_t time_ms = 0;
  KeyChangeHalf half = KeyChangeHalf::kNeither;  // As given out, only if the other half is given out beside it.
};

class TopicMerger {
 public:
  TopicMerger(TopicReader& reader, std::string topic, bool is_debezium)
      : reader_(reader), topic_(std::move(topic)), is_debezium_(is_debezium) {}

  // Nothing if no record may go yet.
  [[nodiscard]] std::optional<MergedRecord> next();
  [[nodiscard]] bool is_inside_key_change() const { return !ready_.empty(); }

  // Of the first record that has not been given out.
  [[nodiscard]] std::int64_t next_offset(std::size_t partition) const;
  // Nothing that the partitions had at the start is still held here.
  [[nodiscard]] bool holds_no_backlog() const;
  void seek(std::size_t partition, std::int64_t offset);

 private:
  struct Held {
    MergedRecord record;
    ChangeEvent event{};  // Of a half.
    std::optional<Stopwatch> since_waiting{};
  };

  // False if the partition has no more for now.
  bool hold(std::size_t partition, std::size_t count);
  [[nodiscard]] std::optional<MergedRecord> choose();
  [[nodiscard]] bool take_key_change(std::size_t partition);
  [[nodiscard]] bool take_unmarked_key_change();
  [[nodiscard]] bool may_still_be_joined(std::size_t partition);
  [[nodiscard]] MergedRecord take(std::size_t partition, KeyChangeHalf half = KeyChangeHalf::kNeither);
  [[nodiscard]] std::optional<MergedRecord> take_ready();

  TopicReader& reader_;
  std::string topic_;
  bool is_debezium_;
  JsonParser parser_;
  std::deque<std::deque<Held>> held_;  // By partition.
  std::deque<MergedRecord> ready_;     // The rest of a key change.
  std::vector<std::pair<std::int64_t, std::size_t>> fronts_;

  // One partition goes on by itself up to this time, for at most so many records.
  std::size_t run_partition_ = 0;
  std::int64_t run_until_ms_ = 0;
  std::size_t run_left_ = 0;
};

}  // namespace keyfold
