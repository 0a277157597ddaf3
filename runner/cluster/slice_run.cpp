#include "runner/cluster/slice_run.h"

#include <fmt/core.h>

#include "io/errors.h"
#include "io/kafka/progress_topic.h"
#include "io/kafka/relayed_source.h"
#include "io/kafka/state_topic.h"
#include "io/log.h"
#include "io/postgres/chunk_writer.h"
#include "io/sources/text_pass.h"
#include "runner/assembly.h"
#include "runner/cluster/admission.h"
#include "runner/cluster/preloader.h"

namespace keyfold {
namespace {

class SliceRun {
 public:
  SliceRun(const ClusterContext& cluster, SliceHome& home, Duty& duty)
      : cluster_(cluster),
        home_(home),
        duty_(duty),
        storage_(*home.storage),
        slice_(home.options.slice.index),
        options_(home.options),
        inputs_(cluster.plan.inputs),
        topics_(cluster.pipeline, options_),
        identity_{options_.name, inputs_.definition, true, inputs_.record_types, cluster.plan.charter.summary},
        progress_(progress_topic_of(options_), topics_.kafka(), *topics_.admin(), slice_) {
    for (TableSpec& table : inputs_.tables) table.share.slice = options_.slice;
    options_.memory = share_memory(options_.memory_bytes, options_.workers, inputs_.sources.size(), cluster.held_count);
    options_.kafka.read_ahead_bytes = options_.memory.read_ahead_bytes;
    for (SourcePlan& source : inputs_.sources) source.kafka.read_ahead_bytes = options_.memory.read_ahead_bytes;
    opened_.sources.resize(inputs_.sources.size());
    require_output_topics(cluster.pipeline, *topics_.admin());
    topics_.prepare(inputs_);
    topics_.add_facts(cluster.plan.state_topic);
  }

  std::optional<FinishedRun> run() {
    follow_state();
    stand_by();
    try {
      return take_over() ? std::optional(work()) : std::nullopt;
    } catch (const LostTopic& error) {
      require_tenure();
      if (error.is_replaced) refuse_for_good(error.what());
      throw RefusedState(error.what());
    } catch (const std::runtime_error&) {
      if (assembly_ && assembly_->commits().has_committed()) duty_.note_progress();
      require_tenure();
      throw;
    }
  }

 private:
  void follow_state() {
    follower_.reset();
    follower_ =
        std::make_unique<StateFollower>(options_.kafka, *topics_.admin(), state_topic_of(options_), slice_, storage_);
  }

  void assemble() {
    hold_.reset();
    assembly_.reset();
    preloader_.reset();
    assembly_ = std::make_unique<Assembly>(
        RunParts{cluster_.pipeline, options_, inputs_, opened_, topics_, &storage_, identity_, *home_.outputs},
        [this](Destination& destination) { return open_progress(destination.producer()); });
    hold_.emplace(duty_, assembly_->destination().producer(), &assembly_->engine());
  }

  std::unique_ptr<ProgressStore> open_progress(KafkaSink& sink) {
    auto topic =
        std::make_unique<ProgressTopic>(progress_topic_of(options_), sink, slice_, [this] { return describe(); });
    progress_topic_ = topic.get();
    auto mirror = std::make_unique<MirrorWriter>(
        storage_,
        std::make_unique<KafkaStateLog>(sink, state_topic_of(options_), slice_,
                                        piece_bytes_for(topics_.kafka(), cluster_.plan.state_topic)),
        std::move(topic));
    mirror_ = mirror.get();
    return mirror;
  }

  [[nodiscard]] SliceProgress describe() const {
    SliceProgress slice{cluster_.plan.charter.epoch, tenure_};
    slice.is_caught_up = assembly_->engine().is_caught_up();
    std::optional<std::int64_t> steps_offset;
    for (std::size_t source = 0; source < opened_.progress.size(); ++source) {
      const ReadProgress& read = opened_.progress[source];
      const std::uint64_t done_bytes = read.done_bytes;
      slice.lag_records += read.lag_records;
      slice.lag_bytes += std::max<std::uint64_t>(read.total_bytes, done_bytes) - done_bytes + read.slot_lag_bytes;
      if (inputs_.sources[source].is_relayed)
        steps_offset = std::min(steps_offset.value_or(INT64_MAX), read.steps_offset.load());
    }
    slice.steps_offset = steps_offset.value_or(-1);
    return slice;
  }

  void stand_by() {
    constexpr std::chrono::seconds kPeekInterval{30};  // So that little is left to read at a takeover.
    assemble();
    for (std::optional<Stopwatch> since_peek; !duty_.is_owned() && !duty_.ending().is_raised();) {
      follower_->follow(std::chrono::milliseconds(50));
      home_.gauges.standby_lag_records = follower_->lag();
      if (!follower_->is_caught_up()) continue;
      if (const FolderIndex* index = follower_->index()) {
        if (preloader_.is_stale(index)) assemble();
        preloader_.load(*index, storage_, inputs_.definition, assembly_->engine());
      }
      if (!since_peek || since_peek->elapsed() > kPeekInterval) {
        progress_.peek();
        since_peek.emplace();
      }
      home_.gauges.is_warm = true;
      duty_.note_progress();
    }
    home_.gauges.is_warm = false;
  }

  // False if it is ending first.
  bool take_over() {
    while (duty_.await_confirmation(cluster_, *topics_.admin(), slice_)) {
      assembly_->destination().producer().begin_transactions();
      announce();
      if (!fetch_state()) break;
      // If the topics are ahead of the state, they are adopted again.
      if (!preloader_.is_stale(record_.checkpoint == 0 || record_.is_ahead ? nullptr : follower_->index())) return true;
      assemble();
    }
    follower_->save();
    return false;
  }

  void announce() {
    progress_.read();
    ProgressRecord record = progress_.record().value_or(ProgressRecord());
    if (!record.slice || record.slice->epoch != cluster_.plan.charter.epoch) throw CharterChanged();
    if (!record.slice->refusal.empty())
      throw RefusedState(fmt::format("the state of {} no longer holds: {}", duty_.title(), record.slice->refusal));
    record.slice->tenure = random_id();
    record.slice->is_caught_up = false;
    progress_topic_->announce(encode_progress(record));
    tenure_ = record.slice->tenure;
    record_ = std::move(record);
  }

  // False if it is ending first. A partition's new leader may tell its end late, so a lack must last to count.
  bool fetch_state() {
    constexpr std::chrono::seconds kPatience{3};
    for (std::optional<Stopwatch> since_lacking;;) {
      for (follower_->aim_at_end(); !follower_->is_caught_up(); follower_->follow(std::chrono::milliseconds(100))) {
        if (duty_.ending().is_raised()) return false;
      }
      const FolderIndex* index = follower_->index();
      if (record_.checkpoint == 0 || (index != nullptr && index->is_of(record_))) return true;
      if (!since_lacking) since_lacking.emplace();
      if (since_lacking->elapsed() > kPatience) {
        throw RefusedState(describe_lost_state_topic(
            options_, fmt::format("it lacks checkpoint {} of slice {}", record_.checkpoint, slice_)));
      }
      follower_->follow(std::chrono::milliseconds(200));
    }
  }

  // The folder is only a cache, so one that is damaged is fetched again.
  std::optional<SavedCheckpoint> find_checkpoint() {
    if (record_.checkpoint == 0) return std::nullopt;
    try {
      return find_resumable(storage_, record_, identity_);
    } catch (const RefusedState&) {
      if (!follower_->has_used_cache()) throw;
    }
    log(LogLevel::kWarning, fmt::format("the state in {} is damaged; fetching it again", storage_.path()));
    forget_cached_index(storage_);
    follow_state();
    if (!fetch_state()) throw Superseded();
    return find_resumable(storage_, record_, identity_);
  }

  FinishedRun work() {
    std::optional<SavedCheckpoint> checkpoint = find_checkpoint();
    if (const FolderIndex* index = follower_->index()) mirror_->continue_from(*index);
    follower_->save();
    follower_.reset();

    const Charter& charter = cluster_.plan.charter;
    options_.migrates = true;
    if (!checkpoint) {
      options_.rebuilds = charter.rebuilds;
      options_.prunes = charter.prunes;
      options_.no_prune = charter.no_prune;
      options_.no_adopt = charter.no_adopt;
    }
    open();
    std::optional<SavedState> saved;
    if (checkpoint) {
      checkpoint->loaded_end = preloader_.loaded_end();
      saved.emplace(storage_, std::move(*checkpoint), cluster_.pipeline, options_, inputs_).check_topics(topics_);
      saved->resume(opened_.sources);
    } else {
      for (const auto& source : opened_.sources) source->start_afresh();
    }
    ++home_.gauges.takeover_count;
    if (!options_.is_quiet) {
      log(LogLevel::kInfo, saved ? fmt::format("{}: going on from checkpoint {}", duty_.title(), record_.checkpoint)
                                 : duty_.title() + ": starting");
    }
    const MetricsServer::Entry entry(cluster_.metrics, assembly_->metrics());
    FinishedRun finished = assembly_->run(saved ? &*saved : nullptr, record_.is_ahead, duty_.stop_request());
    // Unless it was abandoned, this instance does not run the slice again.
    if (cluster_.teardown == Teardown::kLeaveToExit && !duty_.is_abandoned()) assembly_->engine().leave_state_unfreed();
    return finished;
  }

  // The engine already has the places that the sources go into.
  void open() {
    OpenSources opened =
        open_sources(inputs_, options_, [this](const SourcePlan& source, const SourceContext& context) {
          return make_relayed_source(
              options_.kafka, cluster_.plan.stream_of(source, options_),
              source.url ? make_text_copy_reader(context, source.url->shown) : make_pg_copy_reader(context), context);
        });
    opened_.progress = std::move(opened.progress);
    std::ranges::move(opened.sources, opened_.sources.begin());
  }

  // An instance that was paused meets all kinds of errors, such as a slot that has moved on.
  void require_tenure() {
    if (tenure_.empty() || duty_.is_abandoned()) return;
    hold_.reset();
    assembly_.reset();  // Its open transaction would hide later records.
    progress_.peek();
    const std::optional<ProgressRecord> record = progress_.record();
    if (record && record->slice && record->slice->tenure != tenure_) throw Superseded();
  }

  // A checkpoint may already hold records of the new topic, by which the next owner would take it for ours.
  void refuse_for_good(const std::string& cause) {
    assemble();
    assembly_->destination().producer().begin_transactions();
    announce();
    if (record_.slice) record_.slice->refusal = cause;
    progress_topic_->announce(encode_progress(record_));
  }

  const ClusterContext& cluster_;
  SliceHome& home_;
  Duty& duty_;
  Storage& storage_;
  const std::uint32_t slice_;
  RunOptions options_;
  InputPlan inputs_;
  OpenSources opened_;
  OutputTopics topics_;
  const StateIdentity identity_;
  ProgressReader progress_;
  std::unique_ptr<StateFollower> follower_;
  Preloader preloader_;
  std::unique_ptr<Assembly> assembly_;
  std::optional<Duty::Hold> hold_;
  ProgressTopic* progress_topic_ = nullptr;  // These two are the assembly's.
  MirrorWriter* mirror_ = nullptr;
  ProgressRecord record_;  // As of the takeover.
  std::string tenure_;
};

}  // namespace

std::optional<FinishedRun> run_slice(const ClusterContext& cluster, SliceHome& home, Duty& duty) {
  return SliceRun(cluster, home, duty).run();
}

}  // namespace keyfold
