#include "runner/run.h"

#include <fmt/core.h>

#include <algorithm>
#include <thread>

#include "io/errors.h"
#include "io/kafka/progress_topic.h"
#include "io/log.h"
#include "io/state/disk_storage.h"
#include "runner/assembly.h"
#include "runner/cluster/instance.h"

namespace keyfold {
namespace {

// True if they were away.
bool wait_for_brokers(KafkaAdmin& admin, const std::string& topic, const StopRequest& stop) {
  bool were_away = false;
  for (; !stop.is_made(); std::this_thread::sleep_for(std::chrono::milliseconds(200))) {
    try {
      if (admin.partition_count(topic, std::chrono::seconds(1))) std::ignore = admin.offsets(topic, 0);
      break;
    } catch (const std::runtime_error& error) {
      if (!std::exchange(were_away, true))
        log(LogLevel::kWarning, fmt::format("{}; waiting for Kafka to come back", error.what()));
    }
  }
  // Time for a successor that was waiting too, or has only just fenced us, to show itself.
  if (!stop.is_made()) std::this_thread::sleep_for(std::chrono::seconds(2));
  return were_away;
}

// What one attempt at a run leaves to the next, which goes on from the last checkpoint.
struct Restarts {
  bool has_committed = false;  // So even --rebuild must keep the state.
  int count_in_a_row = 0;
  std::optional<std::int64_t> progress_offset;  // A progress record after this one is a successor's.
};

Planning planning_with(const Storage* state) {
  if (state == nullptr) return {};
  return {.saved_record_types = [state] { return saved_record_types(*state); }};
}

// One try at a run. The constructor makes every check that can refuse it, and changes nothing.
class Attempt {
 public:
  Attempt(const Pipeline& pipeline, const RunOptions& options, Storage* storage, Restarts& restarts)
      : pipeline_(pipeline),
        options_(options),
        storage_(storage),
        restarts_(restarts),
        inputs_(plan_inputs(pipeline, options,
                            planning_with(options.rebuilds && !restarts.has_committed ? nullptr : storage))),
        opened_(open_sources(inputs_, options)),
        topics_(pipeline, options),
        identity_(identity_of_run(pipeline, options, inputs_)),
        rebuilds_(options.rebuilds && !restarts.has_committed) {
    if (storage != nullptr && identity_.is_to_kafka) peek_at_progress();
    // Only a topic has keys to lose.
    if (rebuilds_ && topics_.admin() != nullptr) check_rebuild(options, inputs_, storage, opened_.sources);
    if (!rebuilds_ && storage != nullptr) find_state();
    if (saved_) {
      saved_->resume(opened_.sources);
    } else {
      for (const auto& source : opened_.sources) source->start_afresh();
    }
  }

  // Nothing if there must be another attempt.
  std::optional<FinishedRun> run(RunOutputs& outputs, StopRequest& stop, Teardown teardown) {
    topics_.prepare(inputs_);
    Assembly assembly({pipeline_, options_, inputs_, opened_, topics_, storage_, identity_, outputs},
                      [this](Destination& destination) { return open_progress(destination); });
    if (progress_ && !take_over(*progress_, assembly)) return std::nullopt;
    if (has_lost_state_) {
      log(LogLevel::kWarning, fmt::format("pipeline {} has run before, but {} does not hold its state; starting afresh "
                                          "(--rebuild would also tombstone every key that the sources no longer hold)",
                                          options_.name, storage_->path()));
    }
    try {
      FinishedRun finished = assembly.run(saved_ ? &*saved_ : nullptr, is_ahead_, stop);
      if (teardown == Teardown::kLeaveToExit) assembly.engine().leave_state_unfreed();
      return finished;
    } catch (const DeliveryError& error) {
      if (!progress_ || !prepare_restart(assembly, stop)) throw;
      log(LogLevel::kWarning, fmt::format("{}; going on from the last checkpoint", error.what()));
      return std::nullopt;
    } catch (const LostTopic& error) {
      if (storage_ == nullptr)
        throw std::runtime_error(fmt::format("{}. Run again to send what it lacks", error.what()));
      // A checkpoint may already hold records of the new topic, by which the next start would take it for ours.
      if (error.is_replaced) StateFolder(*storage_).invalidate(error.what());
      throw RefusedState(error.what());
    }
  }

 private:
  void peek_at_progress() {
    ProgressReader& progress = progress_.emplace(progress_topic_of(options_), topics_.kafka(), *topics_.admin());
    progress.peek();
    if (restarts_.progress_offset && progress.offset() > *restarts_.progress_offset)
      throw std::runtime_error(describe_takeover(transactional_id_of(options_, 0)));
    if (progress.value(kCharterKey).empty()) return;
    throw std::runtime_error(fmt::format(
        "pipeline {} is a cluster. Run it with --cluster, or end that with keyfold cleanup --cluster", options_.name));
  }

  void find_state() {
    const std::optional<ProgressRecord> record = progress_ ? progress_->record() : read_progress_file(*storage_);
    std::optional<SavedCheckpoint> checkpoint = find_resumable(*storage_, record, identity_);
    has_lost_state_ = record && !checkpoint;
    if (!checkpoint) return;
    is_ahead_ = record && record->is_ahead;
    SavedState& saved = saved_.emplace(*storage_, std::move(*checkpoint), pipeline_, options_, inputs_);
    saved.require_migration_allowed();
    if (progress_) saved.check_topics(topics_);
  }

  // The progress topic, or without Kafka a file.
  std::unique_ptr<ProgressStore> open_progress(Destination& destination) {
    if (!progress_) return make_progress_file(*storage_, destination.sink());
    prepare_progress_topic(own_topic(options_, progress_topic_of(options_), 1), *topics_.admin());
    auto topic = std::make_unique<ProgressTopic>(progress_topic_of(options_), destination.producer());
    progress_topic_ = topic.get();
    return topic;
  }

  // Fences any earlier instance. False if that had committed more than the checks saw.
  bool take_over(ProgressReader& progress, Assembly& assembly) {
    if (!saved_ && !options_.no_adopt) topics_.check_adoptable(inputs_, assembly.plan());
    const std::string checked = progress.text();
    assembly.destination().producer().begin_transactions();
    progress.read();
    if ((!rebuilds_ && progress.text() != checked) || !progress.value(kCharterKey).empty()) return false;
    progress_topic_->announce(progress.text());
    return true;
  }

  // Aborts the failed transaction. False if the run must end.
  bool prepare_restart(Assembly& assembly, const StopRequest& stop) {
    constexpr int kMaxInARow = 3;
    CommitProtocol& commits = assembly.commits();
    if (!commits.abort() || std::ranges::any_of(pipeline_.sources, &SourceConfig::reads_a_pipe)) return false;
    const bool was_outage = wait_for_brokers(*topics_.admin(), progress_topic_of(options_), stop);
    restarts_.progress_offset = assembly.destination().producer().last_commit_offset();
    restarts_.has_committed = restarts_.has_committed || commits.has_committed();
    if (was_outage || commits.has_committed()) restarts_.count_in_a_row = 0;
    return ++restarts_.count_in_a_row <= kMaxInARow && !stop.is_made();
  }

  const Pipeline& pipeline_;
  const RunOptions& options_;
  Storage* storage_;  // Null without a state folder.
  Restarts& restarts_;
  const InputPlan inputs_;
  const OpenSources opened_;
  OutputTopics topics_;
  const StateIdentity identity_;
  const bool rebuilds_;
  std::optional<ProgressReader> progress_;  // These two only with state and Kafka.
  ProgressTopic* progress_topic_ = nullptr;
  std::optional<SavedState> saved_;
  bool has_lost_state_ = false;
  bool is_ahead_ = false;
};

}  // namespace

FinishedRun run_pipeline(const Pipeline& pipeline, const RunOptions& options, StopRequest& stop, Teardown teardown) {
  if (options.is_cluster) return run_instance(pipeline, options, stop, teardown);
  if (options.slice_count > 1) throw UsageError("--slices goes with --cluster");
  RunOutputs outputs(options);
  const std::unique_ptr<Storage> storage =
      options.state_folder.empty() ? nullptr : lock_state_folder(options.state_folder);
  for (Restarts restarts;; stop.note_nothing_to_drain()) {
    Attempt attempt(pipeline, options, storage.get(), restarts);
    if (std::optional<FinishedRun> finished = attempt.run(outputs, stop, teardown)) return std::move(*finished);
  }
}

}  // namespace keyfold
