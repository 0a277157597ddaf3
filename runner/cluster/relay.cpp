#include "runner/cluster/relay.h"

#include <fmt/core.h>

#include <deque>

#include "engine/steps/chunk_builder.h"
#include "io/errors.h"
#include "io/kafka/progress_topic.h"
#include "io/kafka/state_topic.h"
#include "io/kafka/topic_checker.h"
#include "io/log.h"
#include "io/postgres/position.h"
#include "io/state/rocks_store.h"
#include "runner/kafka_names.h"
#include "runner/open_sources.h"

namespace keyfold {
namespace {

struct RelayRecord {
  [[nodiscard]] std::string encode() const {
    ByteBuffer out;
    put_bytes(out, epoch);
    put_bytes(out, tenure);
    put_number(out, next_number);
    put_number(out, end_offset);
    put_bytes(out, position);
    return std::string(out.view());
  }
  [[nodiscard]] static RelayRecord decode(WireReader in) {
    if (in.empty()) return {};
    return {std::string(in.bytes()), std::string(in.bytes()), in.number(), in.number(), std::string(in.bytes())};
  }

  std::string epoch;  // Empty before the first commit.
  std::string tenure;
  std::uint64_t next_number = 0;
  std::uint64_t end_offset = 0;  // The steps topic has at least reached this.
  std::string position;
};

std::vector<TopicFacts> facts_of_steps(KafkaAdmin& admin, const std::string& topic) {
  if (is_gone(admin, topic)) throw RefusedState(fmt::format("the steps topic {} was deleted", topic));
  return {admin.prepare({topic})};
}

class Relay final : private Intake {
 public:
  Relay(const ClusterContext& cluster, const SourcePlan& source, Duty& duty)
      : cluster_(cluster),
        planned_(source),
        duty_(duty),
        options_(cluster.options),
        stream_(cluster.plan.stream_of(source, options_)),
        admin_(options_.kafka, kConnectPatience),
        facts_(facts_of_steps(admin_, stream_.topic)),
        progress_(progress_topic_of(options_), options_.kafka, admin_),
        sink_(options_.kafka, no_views_, facts_,
              group_of(options_) + "/steps" + stream_.name.substr(stream_.name.find('/'))),
        steps_(sink_.open_topic(stream_.topic)),
        progress_topic_(sink_.open_topic(progress_topic_of(options_))),
        hold_(duty, sink_, nullptr),
        applied_(no_views_) {
    applied_.start();
  }

  void run() {
    if (!duty_.await_confirmation(cluster_, admin_, 0)) return;
    sink_.begin_transactions();
    progress_.read();
    if (decode_charter(progress_.value(kCharterKey)).value_or(Charter()).epoch != stream_.epoch) throw CharterChanged();
    record_ = RelayRecord::decode(WireReader(progress_.value(stream_.name)));
    if (std::cmp_less(admin_.offsets(stream_.topic, 0).second, record_.end_offset))
      throw RefusedState(fmt::format("the steps topic {} was recreated or has lost records", stream_.topic));
    open();
    try {
      copy_until_ending();
    } catch (const std::runtime_error&) {
      if (duty_.is_abandoned()) throw;
      progress_.peek();
      if (RelayRecord::decode(WireReader(progress_.value(stream_.name))).tenure != record_.tenure) throw Superseded();
      throw;
    }
  }

 private:
  // After a migration, only the slices know which rows they lack. So every table is read again.
  void open() {
    const bool is_first = record_.epoch.empty();
    const bool is_fresh = std::exchange(record_.epoch, stream_.epoch) != stream_.epoch;
    options_.rebuilds = cluster_.plan.charter.rebuilds;
    source_ =
        open_live_source(planned_, options_, context_of(planned_, cluster_.plan.inputs, options_, read_progress_));
    if (is_fresh && planned_.database && !record_.position.empty()) {
      PgPosition position = decode_pg_position(record_.position);
      position.shapes.clear();
      record_.position = encode_pg_position(position);
    }
    is_first ? source_->start_afresh() : source_->resume(record_.position);
    record_.tenure = random_id();
    put(is_fresh ? StepRecord::Kind::kFreshStart : StepRecord::Kind::kStart, {});
    commit();
  }

  void copy_until_ending() {
    constexpr std::chrono::milliseconds kUsualInterval{50};
    constexpr std::chrono::seconds kIdleInterval{1};
    const auto interval = options_.commit_interval.count() > 0
                              ? std::min<std::chrono::milliseconds>(options_.commit_interval, kIdleInterval)
                              : kUsualInterval;
    std::future<void> reader = std::async(std::launch::async, [this] { read(); });
    const auto is_read = [&reader] { return reader.wait_for(std::chrono::seconds(0)) == std::future_status::ready; };
    try {
      for (Stopwatch since_commit; !duty_.ending().is_raised(); duty_.ending().sleep(interval)) {
        if (reader.valid() && is_read()) reader.get();
        wants_commit_ = true;
        const std::lock_guard lock(mutex_);
        wants_commit_ = false;
        if (!has_news_ && since_commit.elapsed() < kIdleInterval) continue;
        commit();
        since_commit = {};
        duty_.note_progress();
      }
    } catch (...) {
      stop_.raise();
      sink_.cancel();
      throw;
    }
    stop_.raise();
    if (reader.valid()) reader.get();
    commit();
  }

  void read() {
    source_->read(*this);
    const std::lock_guard lock(mutex_);
    if (!stop_.is_raised())
      state_ = options_.ends_when_caught_up ? StepRecord::Kind::kCaughtUp : StepRecord::Kind::kEnded;
    has_news_ = true;
  }

  // These two need the lock while the source is being read.
  void put(StepRecord::Kind kind, std::string_view bytes) {
    ByteBuffer value;
    StepRecord{record_.next_number++, kind, bytes}.put(value);
    sink_.add(steps_.get(), 0, stream_.name, value.view());
    has_news_ = true;
  }
  void commit() {
    put(state_, stream_.epoch);
    record_.position = source_->position().bytes;
    record_.end_offset = std::max<std::uint64_t>(record_.end_offset, committed_end_);
    sink_.commit({progress_topic_.get(), 0, stream_.name, record_.encode(), {}, false});
    committed_end_ = sink_.last_added_offset(steps_.get()) + 1;
    has_news_ = false;
    source_->note_committed(record_.position);
  }

  bool submit(std::unique_ptr<Chunk> chunk) override {
    // A mutex is not fair, and a snapshot would keep it from the commit.
    while (wants_commit_) std::this_thread::yield();
    const std::lock_guard lock(mutex_);
    if (stop_.is_raised()) return false;
    copied_.clear();
    applied_.clear();
    chunk->copy(copied_, applied_);
    if (!applied_.chunk().faults().empty()) throw std::runtime_error(applied_.chunk().faults().front().cause);
    const std::size_t piece_bytes = piece_bytes_for(options_.kafka, facts_.front());
    for (std::string_view rest = copied_.view(); !rest.empty(); rest.remove_prefix(std::min(rest.size(), piece_bytes)))
      put(rest.size() > piece_bytes ? StepRecord::Kind::kChunkPart : StepRecord::Kind::kChunk,
          rest.substr(0, piece_bytes));
    applied_.chunk().report_applied(0);
    has_news_ = true;
    return true;
  }
  void report_caught_up() override {
    const std::lock_guard lock(mutex_);
    if (stop_.is_raised() || state_ != StepRecord::Kind::kBehind) return;
    state_ = StepRecord::Kind::kCaughtUp;
    has_news_ = true;
  }
  void request_checkpoint() override {}
  void begin_loading(std::uint32_t table) override { mark(StepRecord::Kind::kBeginLoading, table); }
  void end_loading(std::uint32_t table) override { mark(StepRecord::Kind::kEndLoading, table); }
  std::unique_ptr<Tape> make_tape() override {
    if (!scratch_) scratch_ = make_rocks_store("", 0);
    return scratch_->make_tape();
  }
  [[nodiscard]] const StopSignal& stop_signal() const override { return stop_; }

  void mark(StepRecord::Kind kind, std::uint32_t table) {
    const std::lock_guard lock(mutex_);
    if (!stop_.is_raised()) put(kind, cluster_.plan.inputs.tables[table].name);
  }

  const ClusterContext& cluster_;
  const SourcePlan& planned_;
  Duty& duty_;
  RunOptions options_;
  const StepStream stream_;
  const Plan no_views_;
  KafkaAdmin admin_;
  const std::vector<TopicFacts> facts_;
  ProgressReader progress_;
  KafkaSink sink_;
  const KafkaObject<rd_kafka_topic_t> steps_;
  const KafkaObject<rd_kafka_topic_t> progress_topic_;
  const Duty::Hold hold_;
  StopSignal stop_;
  ReadProgress read_progress_;
  std::unique_ptr<WorkingStore> scratch_;
  std::unique_ptr<Source> source_;
  std::atomic<bool> wants_commit_{false};

  std::mutex mutex_;  // Guards the rest, and the source's position.
  RelayRecord record_;
  std::uint64_t committed_end_ = 0;
  StepRecord::Kind state_ = StepRecord::Kind::kBehind;
  bool has_news_ = false;
  ByteBuffer copied_;
  ChunkBuilder applied_;
};

}  // namespace

void run_relay(const ClusterContext& cluster, const SourcePlan& source, Duty& duty) {
  Relay(cluster, source, duty).run();
}

void trim_steps(const ClusterContext& cluster, Duty& duty) {
  constexpr std::chrono::seconds kInterval{5};
  const RunOptions& options = cluster.options;
  KafkaAdmin admin(options.kafka, kConnectPatience);
  std::deque<ProgressReader> slices;
  for (std::uint32_t slice = 0; slice < options.slice_count; ++slice)
    slices.emplace_back(progress_topic_of(options), options.kafka, admin, slice);
  for (std::int64_t trimmed = 0; duty.ending().sleep(kInterval), !duty.ending().is_raised(); duty.note_progress()) {
    std::int64_t least = INT64_MAX;
    for (ProgressReader& slice : slices) {
      if (duty.ending().is_raised()) return;
      slice.peek();
      const std::optional<SliceProgress> progress = slice.record().value_or(ProgressRecord()).slice;
      least = std::min(least, progress && progress->epoch == cluster.plan.charter.epoch ? progress->steps_offset : -1);
    }
    if (least > trimmed) admin.trim(steps_topic_of(options), 0, trimmed = least);
  }
}

}  // namespace keyfold
