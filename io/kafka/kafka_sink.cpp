#include "io/kafka/kafka_sink.h"

#include <fmt/core.h>
#include <pthread.h>

#include <algorithm>
#include <bit>

#include "engine/core/byte_buffer.h"
#include "engine/core/stopwatch.h"
#include "io/errors.h"
#include "io/json/json_text.h"
#include "io/kafka/producer_properties.h"
#include "io/kafka/witness.h"
#include "io/log.h"

namespace keyfold {
namespace {

// What a record carries to its delivery report. Reports may be served out of order, so each must stand alone.
struct DeliveryTag {
  std::uint64_t is_output : 1;
  std::uint64_t ends_batch : 1;     // If it is no output: it came through add().
  std::uint64_t least_offset : 62;  // Its partition's acknowledged end when it was sent.
};

void* delivery_tag(bool ends_batch, std::uint64_t least_offset) {
  constexpr std::uint64_t kOffsetMask = (std::uint64_t{1} << 62) - 1;
  return std::bit_cast<void*>(DeliveryTag{1, ends_batch ? 1U : 0U, least_offset & kOffsetMask});
}

DeliveryError delivery_error(const char* topic, const rd_kafka_message_t& message) {
  return DeliveryError(fmt::format("cannot deliver key {} to topic {}: {}",
                                   excerpt({static_cast<const char*>(message.key), message.key_len}, 200), topic,
                                   rd_kafka_err2str(message.err)));
}

// A message's `offset` is its time, or 0. Gives how many were taken, and sets `err` of the others.
std::size_t enqueue_records(rd_kafka_t* producer, rd_kafka_topic_t* topic, std::int32_t partition,
                            std::span<rd_kafka_message_t> messages, const RecordHeaders& headers) {
  if (headers.empty() && std::ranges::all_of(messages, [](const auto& message) { return message.offset == 0; })) {
    return static_cast<std::size_t>(rd_kafka_produce_batch(topic, partition, RD_KAFKA_MSG_F_COPY, messages.data(),
                                                           static_cast<int>(messages.size())));
  }
  // That call would ignore both.
  std::vector<rd_kafka_vu_t> fields;
  for (std::size_t count = 0; count < messages.size(); ++count) {
    rd_kafka_message_t& message = messages[count];
    fields = {{RD_KAFKA_VTYPE_RKT, {.rkt = topic}},
              {RD_KAFKA_VTYPE_PARTITION, {.i32 = partition}},
              {RD_KAFKA_VTYPE_MSGFLAGS, {.i = RD_KAFKA_MSG_F_COPY}},
              {RD_KAFKA_VTYPE_KEY, {.mem = {message.key, message.key_len}}},
              {RD_KAFKA_VTYPE_VALUE, {.mem = {message.payload, message.len}}},
              {RD_KAFKA_VTYPE_TIMESTAMP, {.i64 = message.offset}},
              {RD_KAFKA_VTYPE_OPAQUE, {.ptr = message._private}}};
    for (const auto& [name, value] : headers)
      fields.push_back({RD_KAFKA_VTYPE_HEADER, {.header = {name.c_str(), value.data(), std::ssize(value)}}});
    if (const KafkaObject<rd_kafka_error_t> error{rd_kafka_produceva(producer, fields.data(), fields.size())}) {
      message.err = rd_kafka_error_code(error.get());
      return count;
    }
  }
  return messages.size();
}

}  // namespace

class KafkaSink::Writer final : public RecordWriter {
 public:
  explicit Writer(KafkaSink& sink) : sink_(sink) {
    for (const ViewPlan& view : sink.plan_.views) staged_.emplace_back(view.partition_count);
  }

  void write(const Record& record) override {
    std::vector<Staged>& batch = staged_[record.view][record.partition];
    if (batch.empty()) used_partitions_.emplace_back(record.view, record.partition);
    const EncodedRecord sent =
        record.encoded != nullptr ? *record.encoded : EncodedRecord{record.key.bytes, record.value};
    batch.push_back({bytes_.size(), sent.key.size(), sent.value.size(), sent.time_ms});
    bytes_.append(sent.key);
    bytes_.append(sent.value);
    if (bytes_.size() >= kWriterBatchBytes) flush();
  }

  void flush() override {
    if (used_partitions_.empty()) return;
    const Stopwatch watch;
    std::uint64_t blocked_ns = 0;
    std::ignore = bytes_.room(0);  // An empty key is not a null key.
    const std::shared_lock no_commit = sink_.begin_flush();
    for (const auto& [view, partition] : used_partitions_) {
      const std::uint64_t least_offset = delivered_end(view, partition);
      messages_.clear();
      for (const Staged& staged : staged_[view][partition]) {
        char* key = bytes_.data() + staged.offset;
        messages_.push_back({.payload = staged.value_size == 0 ? nullptr : key + staged.key_size,
                             .len = staged.value_size,
                             .key = key,
                             .key_len = staged.key_size,
                             .offset = staged.time_ms,
                             ._private = delivery_tag(false, least_offset)});
      }
      messages_.back()._private = delivery_tag(true, least_offset);
      blocked_ns += sink_.produce(sink_.topics_[view].get(), partition, messages_, sink_.plan_.views[view].headers);
      staged_[view][partition].clear();
    }
    ++sink_.ended_flushes_;
    times_.send_ns += watch.elapsed_ns() - blocked_ns;
    times_.blocked_ns += blocked_ns;
    times_.batches += used_partitions_.size();
    used_partitions_.clear();
    bytes_.clear();
  }

 private:
  struct Staged {
    std::size_t offset;
    std::size_t key_size;
    std::size_t value_size;
    std::int64_t time_ms;
  };

  [[nodiscard]] std::uint64_t delivered_end(std::uint32_t view, std::uint32_t partition) const {
    const std::lock_guard lock(sink_.ends_mutex_);
    return sink_.delivered_ends_[view][partition].offset;
  }

  KafkaSink& sink_;
  ByteBuffer bytes_;
  std::vector<std::vector<std::vector<Staged>>> staged_;  // By view and partition.
  std::vector<std::pair<std::uint32_t, std::uint32_t>> used_partitions_;
  std::vector<rd_kafka_message_t> messages_;
};

KafkaSink::KafkaSink(const KafkaSettings& settings, const Plan& plan, const std::vector<TopicFacts>& topics,
                     std::string transactional_id, LatencyHistogram* latencies)
    : plan_(plan),
      transactional_id_(std::move(transactional_id)),
      latencies_(latencies),
      transaction_timeout_(transaction_timeout_ms(settings)),
      client_(RD_KAFKA_PRODUCER, settings, producer_defaults(settings, topics, !transactional_id_.empty()),
              producer_guarantees(settings, topics, transactional_id_),
              [this](const rd_kafka_message_t& message) { on_delivery(message); }) {
  client_.log_connection_errors();
  for (const ViewPlan& view : plan.views) {
    delivered_ends_.emplace_back(view.partition_count);
    topics_.push_back(open_topic(view.topic));
  }
  initial_ends_ = delivered_ends_;
  delivery_thread_ = std::thread([this] { serve_deliveries(); });
}

KafkaSink::~KafkaSink() {
  cancel();
  rd_kafka_queue_yield(KafkaObject<rd_kafka_queue_t>(rd_kafka_queue_get_main(client_.handle())).get());
  delivery_thread_.join();
  // An open transaction would hold up the topics' read_committed consumers until it timed out.
  if (!transactional_id_.empty())
    KafkaObject<rd_kafka_error_t>(rd_kafka_abort_transaction(client_.handle(), 5000)).reset();
  rd_kafka_purge(client_.handle(), RD_KAFKA_PURGE_F_QUEUE | RD_KAFKA_PURGE_F_INFLIGHT);
  rd_kafka_poll(client_.handle(), 0);
}

KafkaObject<rd_kafka_topic_t> KafkaSink::open_topic(const std::string& name, const Properties& fixed) const {
  KafkaObject<rd_kafka_topic_t> topic = client_.topic(name, fixed);
  // Otherwise the first records may wait a second for librdkafka's own look-up.
  client_.refresh_metadata(topic.get());
  return topic;
}

void KafkaSink::begin_transactions() {
  constexpr int kPatienceMs = 60'000;
  require(rd_kafka_init_transactions(client_.handle(), kPatienceMs), "cannot start transactions");
  require(rd_kafka_begin_transaction(client_.handle()), "cannot begin a transaction");
}

void KafkaSink::continue_after(const TopicEnds& ends) {
  const std::lock_guard lock(ends_mutex_);
  initial_ends_ = delivered_ends_ = ends;
}

std::shared_lock<std::shared_mutex> KafkaSink::begin_flush() {
  if (is_near_timeout()) commit_ahead();
  std::shared_lock no_commit(transaction_mutex_);
  if (begun_flushes_ == committed_flushes_) first_flush_time_ = std::chrono::steady_clock::now();
  ++begun_flushes_;
  return no_commit;
}

void KafkaSink::add(rd_kafka_topic_t* topic, std::uint32_t partition, std::string_view key, std::string_view value) {
  const std::shared_lock no_commit = begin_flush();
  // librdkafka only copies them.
  rd_kafka_message_t message{.payload = value.empty() ? nullptr : const_cast<char*>(value.data()),
                             .len = value.size(),
                             .key = const_cast<char*>(key.data()),
                             .key_len = key.size(),
                             ._private = std::bit_cast<void*>(DeliveryTag{0, 1, 0})};
  produce(topic, partition, {&message, 1}, {});
  ++ended_flushes_;
}

std::int64_t KafkaSink::last_added_offset(const rd_kafka_topic_t* topic) const {
  const std::lock_guard lock(ends_mutex_);
  const auto found = added_offsets_.find(rd_kafka_topic_name(topic));
  return found == added_offsets_.end() ? -1 : found->second;
}

void KafkaSink::commit(CommitRecord record) {
  const std::lock_guard lock(transaction_mutex_);
  commit_with(std::move(record));
  reaffirmed_count_ = produced_count_ - 1;  // The commit has just shown that we are not fenced.
}

void KafkaSink::forbid_commit_ahead() {
  const std::lock_guard lock(transaction_mutex_);
  if (last_commit_) last_commit_->may_commit_ahead = false;
}

bool KafkaSink::is_near_timeout() const {
  return has_uncommitted_records() &&
         std::chrono::steady_clock::now() - first_flush_time_.load() >= transaction_timeout_ / 2;
}

void KafkaSink::commit_ahead() {
  const std::lock_guard lock(transaction_mutex_);
  if (!last_commit_ || !last_commit_->may_commit_ahead || !is_near_timeout()) return;
  if (!std::exchange(has_committed_ahead_, true)) {
    log(LogLevel::kWarning,
        "a step's output has taken half of Kafka's transaction timeout, so it is committed in parts, and consumers "
        "see some of it before the rest");
  }
  CommitRecord record = *last_commit_;
  record.value = record.ahead_value;
  commit_with(std::move(record));
}

bool KafkaSink::reaffirm() {
  if (is_near_timeout()) commit_ahead();
  const std::unique_lock lock(transaction_mutex_, std::try_to_lock);
  if (!lock || !last_commit_) return transactional_id_.empty();
  if (reaffirmed_count_ == produced_count_) {
    if (has_uncommitted_records()) {
      send(*last_commit_);
    } else {
      commit_with(*last_commit_);
    }
  }
  reaffirmed_count_ = produced_count_;
  return !has_uncommitted_records();
}

void KafkaSink::send(CommitRecord& record) {
  rd_kafka_message_t message{.payload = record.value.empty() ? nullptr : record.value.data(),
                             .len = record.value.size(),
                             .key = record.key.data(),
                             .key_len = record.key.size()};
  produce(record.topic, record.partition, {&message, 1}, {});
}

void KafkaSink::commit_with(CommitRecord record) {
  constexpr int kAttemptMs = 10'000;
  last_commit_.reset();
  send(record);
  // The record may not have been taken, and the output must never be committed without it.
  if (is_cancelled_) throw std::runtime_error("the checkpoint was cancelled");
  finish();
  // A commit that timed out may yet succeed, so it is asked for again until there is an answer.
  KafkaObject<rd_kafka_error_t> error;
  do {
    if (error && is_cancelled_) throw std::runtime_error("the checkpoint was cancelled");
    if (error)
      log(LogLevel::kWarning, fmt::format("still waiting for Kafka to commit: {}", rd_kafka_error_string(error.get())));
    error.reset(rd_kafka_commit_transaction(client_.handle(), kAttemptMs));
  } while (error && rd_kafka_error_txn_requires_abort(error.get()) == 0 &&
           rd_kafka_error_is_retriable(error.get()) != 0);
  require(error.release(), "cannot commit");
  last_commit_ = std::move(record);
  committed_ends_ = delivered_ends();
  committed_flushes_ = begun_flushes_.load();
  since_commit_ = {};
  require(rd_kafka_begin_transaction(client_.handle()), "cannot begin a transaction");
}

void KafkaSink::wait_until_visible() const {
  // Another producer's open transaction can hide ours for much longer.
  constexpr std::chrono::seconds kPatience{10};
  if (transactional_id_.empty()) return;
  const Stopwatch watch;
  try {
    for (std::size_t view = 0; view < committed_ends_.size(); ++view) {
      const std::string& topic = plan_.views[view].topic;
      for (std::size_t partition = 0; partition < committed_ends_[view].size(); ++partition) {
        const auto end = static_cast<std::int64_t>(committed_ends_[view][partition].offset);
        if (committed_ends_[view][partition].offset == initial_ends_[view][partition].offset) continue;
        while (client_.query_offsets(topic, static_cast<std::int32_t>(partition)).second < end) {
          if (watch.elapsed() > kPatience)
            throw std::runtime_error(fmt::format("topic {} has an open transaction", topic));
          std::this_thread::sleep_for(std::chrono::milliseconds(5));
        }
      }
    }
  } catch (const std::runtime_error& error) {
    log(LogLevel::kWarning, fmt::format("the output is committed, but consumers may not see it yet: {}", error.what()));
  }
}

bool KafkaSink::abort_for_restart() {
  constexpr int kPatienceMs = 5'000;
  if (transactional_id_.empty()) return false;
  const KafkaObject<rd_kafka_error_t> error(rd_kafka_abort_transaction(client_.handle(), kPatienceMs));
  if (!error) return true;
  const rd_kafka_resp_err_t cause = rd_kafka_fatal_error(client_.handle(), nullptr, 0);
  // The next start aborts it, once the brokers are back.
  if (cause == RD_KAFKA_RESP_ERR_NO_ERROR && (rd_kafka_error_is_retriable(error.get()) != 0 ||
                                              rd_kafka_error_code(error.get()) == RD_KAFKA_RESP_ERR__TIMED_OUT))
    return true;
  // Kafka also fences a transaction that outlasts its timeout. Only the progress topic can tell the two apart.
  if (since_commit_.elapsed() >= transaction_timeout_) return true;
  if (cause == RD_KAFKA_RESP_ERR__FENCED || cause == RD_KAFKA_RESP_ERR_PRODUCER_FENCED ||
      cause == RD_KAFKA_RESP_ERR_INVALID_PRODUCER_EPOCH) {
    throw std::runtime_error(describe_takeover(transactional_id_));
  }
  // Before librdkafka 2.3, a mere disconnect can end in one of these.
  return cause == RD_KAFKA_RESP_ERR_OUT_OF_ORDER_SEQUENCE_NUMBER || cause == RD_KAFKA_RESP_ERR__INCONSISTENT;
}

void KafkaSink::require(rd_kafka_error_t* error, std::string_view what) const {
  if (const KafkaObject<rd_kafka_error_t> owned{error}) {
    throw DeliveryError(fmt::format("{} as {}: {}", what, transactional_id_, rd_kafka_error_string(error)));
  }
}

std::uint64_t KafkaSink::unacknowledged_count() const {
  const std::uint64_t reported = reported_count_;
  return std::max<std::uint64_t>(produced_count_, reported) - reported;
}

std::optional<std::uint64_t> KafkaSink::settled_count() const {
  const std::uint64_t ended = ended_flushes_;
  if (unacknowledged_count() != 0 || begun_flushes_ != ended) return std::nullopt;
  return ended;
}

TopicEnds KafkaSink::delivered_ends() const {
  const std::lock_guard lock(ends_mutex_);
  return delivered_ends_;
}

void KafkaSink::fail(const std::exception_ptr& failure) {
  const std::lock_guard lock(mutex_);
  if (!failure_) failure_ = failure;
}

std::unique_ptr<RecordWriter> KafkaSink::make_writer() { return std::make_unique<Writer>(*this); }

void KafkaSink::check() {
  const rd_kafka_resp_err_t fatal = rd_kafka_fatal_error(client_.handle(), nullptr, 0);
  {
    std::unique_lock lock(mutex_);
    // That error comes before the report that names the refused record.
    if (fatal == RD_KAFKA_RESP_ERR__GAPLESS_GUARANTEE)
      progressed_.wait_for(lock, std::chrono::seconds(2), [this] { return failure_ || is_cancelled_; });
    if (failure_) std::rethrow_exception(failure_);
  }
  if (fatal != RD_KAFKA_RESP_ERR_NO_ERROR) client_.check();
}

void KafkaSink::finish() {
  constexpr int kPatienceMs = 100;
  constexpr int kRoundsBetweenWarnings = 100;
  for (int round = 1; reported_count_ < produced_count_; ++round) {
    check();
    if (is_cancelled_) throw std::runtime_error("the delivery was cancelled");
    rd_kafka_flush(client_.handle(), kPatienceMs);
    if (round % kRoundsBetweenWarnings == 0) {
      log(LogLevel::kWarning, fmt::format("still waiting for Kafka to acknowledge {} records", unacknowledged_count()));
    }
  }
  check();
}

void KafkaSink::cancel() {
  const std::lock_guard lock(mutex_);
  is_cancelled_ = true;
  progressed_.notify_all();
}

std::uint64_t KafkaSink::produce(rd_kafka_topic_t* topic, std::uint32_t partition,
                                 std::span<rd_kafka_message_t> messages, const RecordHeaders& headers) {
  std::uint64_t blocked_ns = 0;
  while (!is_cancelled_) {
    const std::uint64_t seen_count = reported_count_;
    const auto accepted =
        enqueue_records(client_.handle(), topic, static_cast<std::int32_t>(partition), messages, headers);
    produced_count_ += accepted;
    if (accepted == messages.size()) break;
    check();
    // A full queue refuses all the rest, so they can be sent again in order.
    const auto refused = std::ranges::find_if(messages, [](const auto& message) { return message.err != 0; });
    if (refused->err != RD_KAFKA_RESP_ERR__QUEUE_FULL ||
        refused != messages.begin() + static_cast<std::ptrdiff_t>(accepted)) {
      throw delivery_error(rd_kafka_topic_name(topic), *refused);
    }
    messages = messages.subspan(accepted);
    for (rd_kafka_message_t& message : messages) message.err = RD_KAFKA_RESP_ERR_NO_ERROR;
    const Stopwatch watch;
    wait_for_deliveries(seen_count);
    blocked_ns += watch.elapsed_ns();
  }
  return blocked_ns;
}

void KafkaSink::wait_for_deliveries(std::uint64_t seen_count) {
  std::unique_lock lock(mutex_);
  progressed_.wait_for(lock, std::chrono::milliseconds(100),
                       [&] { return is_cancelled_ || reported_count_ != seen_count; });
}

// librdkafka may call this from rd_kafka_flush() as well as from the delivery thread.
void KafkaSink::on_delivery(const rd_kafka_message_t& message) {
  const auto tag = std::bit_cast<DeliveryTag>(message._private);
  const auto offset = static_cast<std::uint64_t>(message.offset);
  if (message.err != RD_KAFKA_RESP_ERR_NO_ERROR) {
    // After a refusal librdkafka drops the other records, and may report them first. check() throws in any case.
    const bool is_dropped = message.err < RD_KAFKA_RESP_ERR__END &&
                            rd_kafka_fatal_error(client_.handle(), nullptr, 0) == RD_KAFKA_RESP_ERR__GAPLESS_GUARANTEE;
    if (!is_dropped) fail(std::make_exception_ptr(delivery_error(rd_kafka_topic_name(message.rkt), message)));
  } else if (message.offset >= 0 && tag.is_output == 0 && tag.ends_batch != 0) {
    const std::lock_guard lock(ends_mutex_);
    std::int64_t& last = added_offsets_[rd_kafka_topic_name(message.rkt)];
    last = std::max(last, message.offset);
  } else if (message.offset >= 0 && tag.is_output == 0) {
    last_commit_offset_ = message.offset;
  } else if (message.offset >= 0 && offset < tag.least_offset) {
    fail(std::make_exception_ptr(LostTopic(
        fmt::format("topic {} was recreated or has lost records: partition {} went back from offset {} to {}",
                    rd_kafka_topic_name(message.rkt), message.partition, std::uint64_t{tag.least_offset}, offset),
        true)));
  } else if (message.offset >= 0) {
    if (tag.ends_batch != 0) note_end(message);
    if (latencies_ != nullptr) latencies_->add(rd_kafka_message_latency(&message));
  }
  ++reported_count_;
}

void KafkaSink::note_end(const rd_kafka_message_t& message) {
  const auto view =
      std::ranges::find(plan_.views, std::string_view(rd_kafka_topic_name(message.rkt)), &ViewPlan::topic);
  const PartitionEnd end = end_after(message);
  const std::lock_guard lock(ends_mutex_);
  PartitionEnd& known = delivered_ends_[view - plan_.views.begin()][message.partition];
  if (end.offset > known.offset) known = end;
}

void KafkaSink::serve_deliveries() {
  ::pthread_setname_np(::pthread_self(), "deliveries");
  while (!is_cancelled_) {
    if (rd_kafka_poll(client_.handle(), 1000) == 0) continue;
    const std::lock_guard lock(mutex_);
    progressed_.notify_all();
  }
}

std::string describe_takeover(const std::string& transactional_id) {
  return fmt::format("fenced: another instance has taken over {}", transactional_id);
}

}  // namespace keyfold
