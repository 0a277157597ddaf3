#include "io/kafka/source_topic_checks.h"

#include <fmt/core.h>

#include "io/sources/source_context.h"
#include "io/time/civil_time.h"

namespace keyfold {

std::string SourceTopicChecks::find_replacement(const std::string& topic, std::uint32_t partition_count,
                                                const TopicPosition& saved) {
  constexpr int kMaxWitnesses = 16;  // A topic is replaced as a whole, so a few partitions tell.
  const std::string id = saved.id.empty() ? "" : admin_.topic_id(topic);
  if (!id.empty() && id != saved.id)
    return fmt::format("the source topic {} was recreated: its id is {}, not {}", topic, id, saved.id);
  int witness_count = 0;
  for (const auto& [number, partition] : saved.partitions) {
    if (static_cast<std::uint32_t>(number) >= partition_count)
      return fmt::format("the source topic {} was recreated: it no longer has partition {}", topic, number);
    if (const std::int64_t end = admin_.offsets(topic, number).second; end < partition.offset) {
      return fmt::format(
          "the source topic {} was recreated or has lost records: partition {} ends at offset {}, but "
          "reading stopped at {}",
          topic, number, end, partition.offset);
    }
    if (partition.witness.offset < 0 || ++witness_count > kMaxWitnesses) continue;
    if (std::string cause = find_replacement(topic, number, partition.witness); !cause.empty()) return cause;
  }
  return find_replacement(topic, saved.anchor_partition, saved.anchor);
}

std::string SourceTopicChecks::find_replacement(const std::string& topic, std::int32_t partition, Witness witness) {
  if (witness.offset < 0) return {};
  const KafkaMessage found = fetcher().fetch(topic, partition, witness.offset);
  if (!found || witness_of(*found) == witness) return {};
  // Only compaction takes a record from the middle of a log.
  if (found->offset != witness.offset && setting(topic, "cleanup.policy") != "delete") return {};
  return fmt::format(
      "the source topic {} was recreated: partition {} has another record at offset {} than the one "
      "that was read",
      topic, partition, witness.offset);
}

std::string SourceTopicChecks::find_expired(const std::string& topic, std::uint32_t partition_count,
                                            const TopicPosition& saved) {
  for (std::int32_t number = 0; static_cast<std::uint32_t>(number) < partition_count; ++number) {
    const auto known = saved.partitions.find(number);
    if (!slice_.owns(number) || (known == saved.partitions.end() && !saved.has_every_partition)) continue;
    const std::int64_t wanted = known == saved.partitions.end() ? 0 : known->second.offset;
    if (const std::int64_t first = admin_.offsets(topic, number).first; wanted < first) {
      return fmt::format(
          "records have expired before they were read: partition {} of topic {} has lost offsets {} to {}", number,
          topic, wanted, first - 1);
    }
  }
  return {};
}

// Being away for long does no harm if compaction has not reached the unread records, which shows as no gap in them.
std::string SourceTopicChecks::find_missed_deletes(const std::string& topic, const TopicPosition& saved) {
  const std::optional<std::chrono::milliseconds> retention = tombstone_retention(topic);
  if (!retention) return {};
  const auto is_overdue = [&](const auto& each) {
    return each.second.complete_at_ms != 0 && wall_clock_ms() - each.second.complete_at_ms > retention->count();
  };
  if (std::ranges::none_of(saved.partitions, is_overdue)) return {};

  std::map<std::int32_t, std::int64_t> expected;
  for (const auto& [number, partition] : saved.partitions) expected[number] = partition.offset;
  TopicReader reader(settings_, admin_, kConnectPatience);
  reader.read_partitions(topic, static_cast<std::uint32_t>(expected.rbegin()->first) + 1, expected, slice_);
  const auto describe_gap = [&](std::int32_t number, std::int64_t offset) {
    const auto partition = saved.partitions.find(number);
    if (partition == saved.partitions.end() || offset <= expected[number] || !is_overdue(*partition))
      return std::string();
    return fmt::format(
        "deletes may have expired before they were read: the compacted topic {} was not read for longer "
        "than its delete.retention.ms of {}, and partition {} has no record at offset {}",
        topic, retention->count(), number, expected[number]);
  };
  while (!reader.is_caught_up()) {
    const KafkaMessage message = reader.next(std::chrono::seconds(1));
    if (!message) continue;
    if (std::string cause = describe_gap(message->partition, message->offset); !cause.empty()) return cause;
    expected[message->partition] = message->offset + 1;
  }
  for (const auto& [number, partition] : saved.partitions) {
    if (std::string cause = describe_gap(number, reader.initial_end(topic, number)); !cause.empty()) return cause;
  }
  return {};
}

std::string SourceTopicChecks::find_trimmed(const std::string& topic, std::uint32_t partition_count) {
  if (setting(topic, "cleanup.policy") == "compact") return {};
  for (std::int32_t number = 0; static_cast<std::uint32_t>(number) < partition_count; ++number) {
    if (const std::int64_t first = admin_.offsets(topic, number).first; first > 0)
      return fmt::format("partition {} of topic {} has lost its first {} offsets", number, topic, first);
  }
  return {};
}

std::optional<std::chrono::milliseconds> SourceTopicChecks::tombstone_retention(const std::string& topic) {
  const std::string retention = setting(topic, "delete.retention.ms");
  if (retention.empty() || setting(topic, "cleanup.policy").find("compact") == std::string::npos) return std::nullopt;
  return std::chrono::milliseconds(std::stoll(retention));
}

RecordFetcher& SourceTopicChecks::fetcher() { return fetcher_ ? *fetcher_ : fetcher_.emplace(settings_); }

std::string SourceTopicChecks::setting(const std::string& topic, const std::string& name) {
  if (!topic_settings_.contains(topic)) topic_settings_[topic] = admin_.describe(topic);
  return topic_settings_[topic][name];
}

std::map<std::string, std::uint32_t> find_topics(KafkaAdmin& admin, const TopicSelection& selection) {
  std::map<std::string, std::uint32_t> counts;
  if (selection.has_patterns()) counts = admin.partition_counts();
  std::erase_if(counts, [&selection](const auto& each) { return !selection.matches(each.first); });
  for (const std::string& topic : selection.names()) {
    const std::optional<std::uint32_t> count = admin.partition_count(topic);
    if (!count) throw std::runtime_error(fmt::format("the source topic {} does not exist", topic));
    counts[topic] = *count;
  }
  return counts;
}

}  // namespace keyfold
