#include "io/kafka/state_topic.h"

#include <algorithm>

#include "io/kafka/producer_properties.h"
#include "io/sources/source_context.h"

namespace keyfold {

std::size_t piece_bytes_for(const KafkaSettings& settings, const TopicFacts& topic) {
  constexpr std::size_t kSpareBytes = 400;
  constexpr std::size_t kUsualBytes = 900'000;
  return std::min(std::max(max_record_bytes(settings, topic), 2 * kSpareBytes) - kSpareBytes, kUsualBytes);
}

StateFollower::StateFollower(const KafkaSettings& settings, const KafkaAdmin& admin, std::string topic,
                             std::uint32_t partition, Storage& storage)
    : settings_(settings), admin_(admin), topic_(std::move(topic)), partition_(partition), mirror_(storage) {
  start(mirror_.first_offset());
}

void StateFollower::start(std::int64_t offset) {
  // The usual megabyte could be one piece for each round trip. Much more would take too much memory once decompressed.
  KafkaSettings settings = settings_;
  settings.properties.emplace("max.partition.fetch.bytes", std::to_string(2 << 20));
  reader_.reset();
  reader_ = std::make_unique<TopicReader>(settings, admin_, kConnectPatience);
  has_read_all_ = !reader_->read_partition(topic_, partition_, offset) || offset == 0;
  if (has_read_all_) mirror_.start_over();
  end_ = reader_->initial_end(topic_, partition_);
}

void StateFollower::follow(std::chrono::milliseconds duration) {
  const bool was_at_end = is_at_end();
  for (const Stopwatch watch; watch.elapsed() < duration && (was_at_end || !is_at_end());) {
    if (const KafkaMessage message = reader_->next(std::min(duration, std::chrono::milliseconds(20)))) {
      mirror_.take(key_of(*message), value_of(*message), message->offset);
    } else if (!is_at_end()) {
      reader_->wake_fetcher(topic_, partition_, std::chrono::seconds(1));
    }
  }
  // The folder was of another history than the topic's.
  if (is_at_end() && index() == nullptr && !has_read_all_) start(0);
  if (since_saved_.elapsed() < std::chrono::seconds(5)) return;
  save();
  since_saved_ = {};
}

void StateFollower::aim_at_end() { end_ = admin_.offsets(topic_, static_cast<std::int32_t>(partition_)).second; }

bool StateFollower::is_caught_up() const { return is_at_end() && (index() != nullptr || has_read_all_); }

}  // namespace keyfold
