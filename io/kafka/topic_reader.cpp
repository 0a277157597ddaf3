#include "io/kafka/topic_reader.h"

#include <fmt/core.h>

#include <algorithm>
#include <array>
#include <utility>

#include "engine/core/prefetch.h"
#include "io/log.h"

namespace keyfold {
namespace {

bool is_final(rd_kafka_resp_err_t error) {
  return error == RD_KAFKA_RESP_ERR__AUTO_OFFSET_RESET || error == RD_KAFKA_RESP_ERR_OFFSET_OUT_OF_RANGE ||
         error == RD_KAFKA_RESP_ERR_TOPIC_AUTHORIZATION_FAILED || error == RD_KAFKA_RESP_ERR__UNKNOWN_PARTITION ||
         error == RD_KAFKA_RESP_ERR__UNKNOWN_TOPIC || error == RD_KAFKA_RESP_ERR__BAD_COMPRESSION ||
         error == RD_KAFKA_RESP_ERR__BAD_MSG || error == RD_KAFKA_RESP_ERR__NOT_IMPLEMENTED;
}

// librdkafka sleeps for a second whenever a queue is at either limit, so they are generous.
Properties fetch_defaults(std::size_t read_ahead_bytes, std::size_t queue_count) {
  constexpr std::size_t kBytesPerMessage = 256;  // Besides its own.
  read_ahead_bytes = std::min(read_ahead_bytes, std::size_t{256} << 20);
  const std::size_t kibibytes =
      std::clamp<std::size_t>((read_ahead_bytes >> 10) / std::max<std::size_t>(queue_count, 1), 2 << 10, 128 << 10);
  return {{"fetch.wait.max.ms", "100"},
          {"queued.min.messages", std::to_string(std::max<std::size_t>(read_ahead_bytes / kBytesPerMessage, 1))},
          {"queued.max.messages.kbytes", std::to_string(kibibytes)}};
}

// librdkafka's thread received them long ago, and on another core.
void prefetch_bytes(const rd_kafka_message_t& message) {
  prefetch_line(message.key);
  for (std::size_t offset = 0; offset < std::min<std::size_t>(message.len, 1024); offset += 64)
    prefetch_line(static_cast<const char*>(message.payload) + offset);
}

}  // namespace

TopicReader::TopicReader(const KafkaSettings& settings, const KafkaAdmin& admin, std::chrono::seconds patience,
                         std::size_t separate_count)
    : admin_(admin),
      is_separate_(separate_count > 0),
      client_(RD_KAFKA_CONSUMER, settings, fetch_defaults(settings.read_ahead_bytes, separate_count),
              {{"isolation.level", "read_committed"},
               {"enable.partition.eof", "true"},
               {"enable.auto.commit", "false"},
               {"enable.auto.offset.store", "false"},
               {"auto.offset.reset", "error"}}),
      queue_(rd_kafka_queue_new(client_.handle())) {
  client_.connect(patience);
}

TopicReader::~TopicReader() {
  for (const auto& [name, topic] : topics_) {
    for (std::size_t partition = 0; partition < topic.partitions.size(); ++partition) {
      if (!topic.partitions[partition].is_read) continue;
      if (is_separate_) rd_kafka_queue_cb_event_enable(topic.partitions[partition].queue.get(), nullptr, nullptr);
      rd_kafka_consume_stop(topic.handle.get(), static_cast<std::int32_t>(partition));
    }
  }
}

void TopicReader::read_partitions(const std::string& topic, std::uint32_t partition_count,
                                  const std::map<std::int32_t, std::int64_t>& offsets, Slice slice) {
  Topic& state = topics_[topic];
  if (!state.handle) state.handle = client_.topic(topic);
  while (state.partitions.size() < partition_count) {
    const auto partition = static_cast<std::int32_t>(state.partitions.size());
    if (!slice.owns(partition)) {
      state.partitions.push_back({.is_caught_up = true, .is_at_end = true, .is_read = false});
      continue;
    }
    const auto [first, end] = admin_.offsets(topic, partition);
    const auto given = offsets.find(partition);
    const std::int64_t start = given == offsets.end() ? first : given->second;
    if (start < first || start > end) {
      throw std::out_of_range(fmt::format("partition {} of topic {} holds offsets {} to {}, but reading stopped at {}",
                                          partition, topic, first, end, start));
    }
    KafkaObject<rd_kafka_queue_t> queue(is_separate_ ? rd_kafka_queue_new(client_.handle()) : nullptr);
    const auto on_arrival = [](rd_kafka_t* /*handle*/, void* opaque) {
      auto& self = *static_cast<TopicReader*>(opaque);
      const std::lock_guard lock(self.mutex_);
      ++self.arrival_count_;
      self.arrived_.notify_one();
    };
    if (queue) rd_kafka_queue_cb_event_enable(queue.get(), on_arrival, this);
    if (rd_kafka_consume_start_queue(state.handle.get(), partition, start, (queue ? queue : queue_).get()) != 0) {
      throw std::runtime_error(fmt::format("cannot read topic {}: {}", topic, rd_kafka_err2str(rd_kafka_last_error())));
    }
    state.partitions.push_back(
        {start, end, start == end, false, start == end, start == first && first > 0, std::move(queue)});
    if (start < end) ++behind_count_;
  }
}

bool TopicReader::read_partition(const std::string& topic, std::uint32_t partition, std::int64_t offset) {
  const auto number = static_cast<std::int32_t>(partition);
  const auto [first, end] = admin_.offsets(topic, number);
  const bool has_offset = offset >= first && offset <= end;
  read_partitions(topic, partition + 1, {{number, has_offset ? offset : first}}, {partition, partition + 1});
  return has_offset;
}

KafkaMessage TopicReader::next(std::chrono::milliseconds timeout) {
  KafkaMessage message(rd_kafka_consume_queue(queue_.get(), static_cast<int>(timeout.count())));
  if (!message || message->err != RD_KAFKA_RESP_ERR_NO_ERROR) serve();
  return message ? take(std::move(message)) : nullptr;
}

KafkaMessage TopicReader::next_in(Partition& partition) {
  constexpr std::size_t kLead = 4;
  std::vector<KafkaMessage>& batch = partition.batch;
  while (!batch.empty() || take_batch(partition)) {
    if (batch.size() > kLead) prefetch_bytes(*batch[batch.size() - 1 - kLead]);
    KafkaMessage event = std::move(batch.back());
    batch.pop_back();
    if (KafkaMessage message = take(std::move(event), &partition)) return message;
  }
  return nullptr;
}

bool TopicReader::take_batch(Partition& partition) {
  if (!partition.is_read) return false;
  std::array<rd_kafka_message_t*, 128> events;
  partition.batch.reserve(events.size());
  const ssize_t count = rd_kafka_consume_batch_queue(partition.queue.get(), 0, events.data(), events.size());
  for (ssize_t left = count; left > 0; --left) partition.batch.emplace_back(events[left - 1]);
  return count > 0;
}

std::uint64_t TopicReader::ticket() {
  if (since_served_.elapsed() > std::chrono::milliseconds(100)) serve();
  awaited_.reset();
  const std::lock_guard lock(mutex_);
  return arrival_count_;
}

void TopicReader::wait(std::uint64_t ticket, std::chrono::milliseconds timeout) {
  constexpr std::chrono::milliseconds kUsualFetchTime{20};
  std::unique_lock lock(mutex_);
  if (arrived_.wait_for(lock, awaited_ ? kUsualFetchTime : timeout, [&] { return arrival_count_ != ticket; })) return;
  lock.unlock();
  if (awaited_) wake_fetcher(awaited_->first, awaited_->second, timeout);
}

void TopicReader::wake_fetcher(const std::string& topic, std::size_t partition, std::chrono::milliseconds timeout) {
  std::int64_t ignored = 0;
  rd_kafka_query_watermark_offsets(client_.handle(), topic.c_str(), static_cast<std::int32_t>(partition), &ignored,
                                   &ignored, static_cast<int>(timeout.count()));
}

// The end of a partition is reported one fetch late, and markers leave it a few offsets short.
bool TopicReader::awaits_backlog(const std::string& topic, std::size_t partition) {
  constexpr std::int64_t kLiveLag = 100;
  const Partition& state = topics_.at(topic).partitions[partition];
  const bool has_backlog = !state.is_at_end && (state.next_offset < state.initial_end ||
                                                known_end(topic, partition) - state.next_offset > kLiveLag);
  if (has_backlog) awaited_.emplace(topic, partition);
  return has_backlog;
}

void TopicReader::seek(const std::string& topic, std::size_t partition, std::int64_t offset) {
  constexpr int kPatienceMs = 60'000;
  Topic& state = topics_.at(topic);
  const rd_kafka_resp_err_t error =
      rd_kafka_seek(state.handle.get(), static_cast<std::int32_t>(partition), offset, kPatienceMs);
  if (error != RD_KAFKA_RESP_ERR_NO_ERROR) throw_kafka_error("cannot read topic " + topic, error);
  Partition& rewound = state.partitions[partition];
  // What had been given out counts as backlog, so that a run does not end before it has been read again.
  rewound.initial_end = std::max(rewound.initial_end, std::exchange(rewound.next_offset, offset));
  rewound.is_at_end = false;
  rewound.batch.clear();
  if (std::exchange(rewound.is_caught_up, false)) ++behind_count_;
}

std::int64_t TopicReader::known_end(const std::string& topic, std::size_t partition) const {
  const Partition& state = topics_.at(topic).partitions[partition];
  if (!state.is_read) return 0;
  std::int64_t first = 0;
  std::int64_t end = 0;
  rd_kafka_get_watermark_offsets(client_.handle(), topic.c_str(), static_cast<std::int32_t>(partition), &first, &end);
  return std::max({end, state.initial_end, state.next_offset});
}

void TopicReader::serve() {
  since_served_ = {};
  rd_kafka_poll(client_.handle(), 0);
  client_.check();
  if (!is_caught_up()) warn_if_held_up();
}

KafkaMessage TopicReader::take(KafkaMessage message, Partition* known) {
  if (message->err == RD_KAFKA_RESP_ERR_NO_ERROR) {
    advance(*message, message->offset + 1, known);
    return message;
  }
  if (message->err == RD_KAFKA_RESP_ERR__PARTITION_EOF) {
    advance(*message, message->offset, known);  // A partition may end in transaction markers, which we never see.
    return nullptr;
  }
  const std::string problem =
      fmt::format("cannot read topic {}: {}", message->rkt != nullptr ? rd_kafka_topic_name(message->rkt) : "",
                  rd_kafka_message_errstr(message.get()));
  if (is_final(message->err)) throw std::runtime_error(problem);
  log(LogLevel::kWarning, problem + "; retrying");
  return nullptr;
}

std::uint64_t TopicReader::lag() const {
  std::int64_t lag = 0;
  for (const auto& [name, topic] : topics_) {
    for (std::size_t number = 0; number < topic.partitions.size(); ++number)
      lag += known_end(name, number) - topic.partitions[number].next_offset;
  }
  return static_cast<std::uint64_t>(lag);
}

void TopicReader::advance(const rd_kafka_message_t& message, std::int64_t next_offset, Partition* known) {
  Partition& partition =
      known != nullptr
          ? *known
          : topics_.find(std::string_view(rd_kafka_topic_name(message.rkt)))->second.partitions[message.partition];
  partition.next_offset = std::max(partition.next_offset, next_offset);
  partition.is_at_end = message.err == RD_KAFKA_RESP_ERR__PARTITION_EOF;
  partition.is_held_up = partition.is_at_end && next_offset < partition.initial_end;
  if (next_offset >= partition.initial_end && !std::exchange(partition.is_caught_up, true)) --behind_count_;
}

void TopicReader::warn_if_held_up() {
  if (since_warning_.elapsed() < std::chrono::seconds(5)) return;
  since_warning_ = {};
  for (const auto& [name, topic] : topics_) {
    const auto held = std::ranges::find_if(topic.partitions, &Partition::is_held_up);
    if (held == topic.partitions.end()) continue;
    log(LogLevel::kWarning, fmt::format("waiting for the open transaction at offset {} of {}[{}]; it ends when its "
                                        "producer commits, starts again or times out",
                                        held->next_offset, name, held - topic.partitions.begin()));
  }
}

}  // namespace keyfold
