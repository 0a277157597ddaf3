#include "io/kafka/topic_checker.h"

#include <fmt/core.h>

#include <thread>

#include "io/errors.h"
#include "io/log.h"

namespace keyfold {

bool TopicChecker::check(TopicMark& mark) {
  constexpr int kMaxFetches = 16;  // So that a topic of many partitions does not slow the start.
  const std::optional<std::uint32_t> count = admin_.partition_count(mark.name);
  if (!count) throw LostTopic(describe_deleted(mark.name));
  check_id(mark);
  if (*count != mark.ends.size()) {
    throw LostTopic(
        fmt::format("topic {} was repartitioned or recreated: it had {} partitions and has {}, so its keys have "
                    "moved, and if it still holds them it must be deleted",
                    mark.name, mark.ends.size(), *count));
  }
  bool has_other_writer = false;
  int fetch_count = 0;
  for (std::size_t partition = 0; partition < mark.ends.size(); ++partition) {
    const std::uint64_t ours = mark.ends[partition].offset;
    if (ours == 0) continue;
    const std::uint64_t end = check_end(mark, partition);
    if (++fetch_count > kMaxFetches) continue;
    if (check_record(mark, partition) == Sighting::kGone && mark.ends[partition].is_value) {
      throw LostTopic(
          fmt::format("topic {} was recreated or overwritten: the record at offset {} of partition {} is gone",
                      mark.name, ours - 1, partition));
    }
    // Our own transaction's marker follows our last record.
    has_other_writer = has_other_writer || (end > ours + 1 && has_record_from(mark.name, partition, ours));
  }
  return has_other_writer;
}

void TopicChecker::check_id(TopicMark& mark) {
  const std::string id = admin_.topic_id(mark.name);
  if (mark.id.empty()) mark.id = id;
  if (!id.empty() && id != mark.id)
    throw LostTopic(fmt::format("topic {} was recreated: its id was {} and is {}", mark.name, mark.id, id), true);
}

std::uint64_t TopicChecker::check_end(const TopicMark& mark, std::size_t partition) const {
  const auto end = static_cast<std::uint64_t>(admin_.offsets(mark.name, static_cast<std::int32_t>(partition)).second);
  if (end >= mark.ends[partition].offset) return end;
  throw LostTopic(fmt::format("topic {} was recreated or has lost records: partition {} ends at offset {}, not {}",
                              mark.name, partition, end, mark.ends[partition].offset),
                  true);
}

TopicChecker::Sighting TopicChecker::check_record(TopicMark& mark, std::size_t partition) {
  PartitionEnd& end = mark.ends[partition];
  const auto number = static_cast<std::int32_t>(partition);
  const auto offset = static_cast<std::int64_t>(end.offset) - 1;
  if (offset >= fetcher().offsets(mark.name, number).second) return Sighting::kHidden;
  const KafkaMessage message = fetch(mark.name, partition, end.offset - 1);
  if (unreadable_.contains(mark.name)) return Sighting::kHidden;
  if (!message || message->offset != offset)
    return offset < fetcher().offsets(mark.name, number).first ? Sighting::kExpired : Sighting::kGone;
  const PartitionEnd found = end_after(*message);
  if (end.hash == 0) end = found;
  if (end.hash == found.hash) return Sighting::kFound;
  throw LostTopic(fmt::format("topic {} was recreated: the record at offset {} of partition {} is not the one it was",
                              mark.name, offset, partition),
                  true);
}

bool TopicChecker::has_record_from(const std::string& topic, std::size_t partition, std::uint64_t offset) {
  return fetch(topic, partition, offset) != nullptr;
}

RecordFetcher& TopicChecker::fetcher() { return fetcher_ ? *fetcher_ : fetcher_.emplace(settings_); }

KafkaMessage TopicChecker::fetch(const std::string& topic, std::size_t partition, std::uint64_t offset) {
  if (unreadable_.contains(topic)) return nullptr;
  try {
    return fetcher().fetch(topic, static_cast<std::int32_t>(partition), static_cast<std::int64_t>(offset));
  } catch (const ReadDenied&) {
    unreadable_.insert(topic);
    return nullptr;
  }
}

// A broker that has just started may not know every topic yet.
bool is_gone(KafkaAdmin& admin, const std::string& topic) {
  constexpr std::chrono::seconds kPatience{1};
  if (admin.partition_count(topic, kPatience)) return false;
  std::this_thread::sleep_for(kPatience);
  return !admin.partition_count(topic, kPatience);
}

std::string describe_deleted(const std::string& topic) {
  return fmt::format("topic {} was deleted, and if it was recreated it would lack the keys sent so far", topic);
}

void warn_of_other_writer(const std::string& topic) {
  log(LogLevel::kWarning,
      fmt::format("topic {} has records from another writer, such as a second pipeline; where their keys meet, the "
                  "topic may be wrong. Give each pipeline its own topic, and use verify --repair to mend this one",
                  topic));
}

}  // namespace keyfold
