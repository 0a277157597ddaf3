#include "runner/run.h"

#include <fmt/core.h>

#include <algorithm>
#include <future>
#include <thread>

#include "engine/engine.h"
#include "io/errors.h"
#include "io/kafka/progress_topic.h"
#include "io/kafka/topic_watch.h"
#include "io/log.h"
#include "io/rows/json_row_patcher.h"
#include "io/state/disk_storage.h"
#include "io/state/rocks_store.h"
#include "pipeline/planner.h"
#include "runner/commit_protocol.h"
#include "runner/destination.h"
#include "runner/open_sources.h"
#include "runner/reports/run_monitor.h"
#include "runner/saved_state.h"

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

Timeline fresh_timeline(bool has_adopted, const RunOptions& options) {
  if (has_adopted && !options.verifies && !options.is_quiet) {
    log(LogLevel::kInfo,
        "the topic already has records: holding output until caught up, then sending only the difference");
  }
  const bool is_adopting = has_adopted || options.verifies;
  return {.is_adopting = is_adopting, .prunes = is_adopting && (options.prunes || options.verifies)};
}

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
        identity_{options.name, inputs_.definition, !options.kafka.brokers.empty(), inputs_.record_types,
                  storage == nullptr ? "" : encode_summary(summarize(pipeline, options, inputs_))},
        rebuilds_(options.rebuilds && !restarts.has_committed) {
    if (storage != nullptr && identity_.is_to_kafka) peek_at_progress();
    if (rebuilds_) {
      check_rebuild();
    } else if (storage != nullptr) {
      find_state();
    }
    if (saved_) {
      saved_->resume(opened_.sources);
    } else {
      for (const auto& source : opened_.sources) source->start_afresh();
    }
  }

  // Nothing if there must be another attempt.
  std::optional<FinishedRun> run(RunOutputs& outputs, StopRequest& stop, Teardown teardown) {
    // Open.
    topics_.prepare(inputs_);
    const Plan plan = plan_stages(pipeline_, options_, inputs_, topics_.limits());
    Destination destination(plan, options_, topics_);
    const std::unique_ptr<WorkingStore> store = storage_ != nullptr ? storage_->make_store(options_.memory.store_bytes)
                                                                    : make_rocks_store("", options_.memory.store_bytes);
    std::unique_ptr<CommitProtocol> commits;
    if (storage_ != nullptr)
      commits = std::make_unique<CommitProtocol>(StateFolder(*storage_), destination.open_progress(*storage_), *store,
                                                 plan, identity_);
    JsonRowPatcher patcher(inputs_.tables, plan.shard_count);
    Engine engine(plan, opened_.sources, patcher, destination.sink(), outputs.input_reporter, *store, commits.get());
    RunMonitor monitor(options_, outputs, {plan, engine, opened_.progress, destination});
    if (outputs.trace) engine.trace_to(*outputs.trace);
    if (progress_ && !take_over(*progress_, plan, destination)) return std::nullopt;

    // Recover, and run. The engine calls on `commits` to commit at each checkpoint, and at its end.
    Timeline start;
    Outcome outcome = Outcome::kDone;
    try {
      std::vector<TopicMark> marks = saved_ ? std::vector<TopicMark>() : topics_.blank_marks();
      // The allocator lets the workers reuse what a thread has allocated only once that thread has ended.
      start = std::async(std::launch::async, [&] { return recover(plan, engine, commits.get(), marks); }).get();
      const std::unique_ptr<TopicWatch> watch = destination.watch_topics(marks);
      const StopRequest::Scope stop_on_request(stop, [&engine] { engine.stop(); });
      const std::unique_ptr<ProgressBar> bar = monitor.show_progress();
      outcome = engine.run(start);
      if (watch) watch->finish();
    } catch (const DeliveryError& error) {
      monitor.report_failure();
      if (!progress_ || !prepare_restart(*commits, destination, stop)) throw;
      log(LogLevel::kWarning, fmt::format("{}; going on from the last checkpoint", error.what()));
      return std::nullopt;
    } catch (const LostTopic& error) {
      monitor.report_failure();
      if (storage_ == nullptr)
        throw std::runtime_error(fmt::format("{}. Run again to send what it lacks", error.what()));
      // A checkpoint may already hold records of the new topic, by which the next start would take it for ours.
      if (error.is_replaced) StateFolder(*storage_).invalidate(error.what());
      throw RefusedState(error.what());
    } catch (const std::exception&) {
      monitor.report_failure();
      throw;
    }

    // Close.
    destination.close();
    if (teardown == Teardown::kLeaveToExit) engine.leave_state_unfreed();
    const RunReport report = monitor.report(outcome);
    destination.show_embedded();
    return FinishedRun{monitor.conclude(report, outcome, start), report_as_json(report)};
  }

 private:
  void peek_at_progress() {
    ProgressReader& progress = progress_.emplace(progress_topic_of(options_), topics_.kafka(), *topics_.admin());
    progress.peek();
    if (restarts_.progress_offset && progress.offset() > *restarts_.progress_offset)
      throw std::runtime_error(describe_takeover(transactional_id_of(options_)));
  }

  // Only a topic has keys to lose.
  void check_rebuild() const {
    if (options_.accepts_loss || options_.no_adopt || topics_.admin() == nullptr) return;
    std::vector<std::string> names;
    names.reserve(pipeline_.sources.size());
    for (const SourceConfig& source : pipeline_.sources) names.push_back(source.name);
    const std::string loss = describe_loss(storage_, opened_.sources, names);
    if (loss.empty()) return;
    throw std::runtime_error(
        fmt::format("not rebuilding, because {}. Add --prune to tombstone every key that the sources do not hold now, "
                    "live or not; or --no-prune to leave those keys as they are, deleted or not. Either way, documents "
                    "are computed without the rows that are gone",
                    loss));
  }

  void find_state() {
    std::optional<ProgressRecord> record;
    if (!progress_) {
      record = read_progress_file(*storage_);
    } else if (!progress_->text().empty()) {
      record = decode_progress(progress_->text());
    }
    std::optional<SavedCheckpoint> checkpoint = find_resumable(*storage_, record, identity_);
    has_lost_state_ = record && !checkpoint;
    if (!checkpoint) return;
    is_ahead_ = record && record->is_ahead;
    SavedState& saved = saved_.emplace(*storage_, std::move(*checkpoint), pipeline_, options_, inputs_);
    saved.require_migration_allowed();
    if (progress_) saved.check_topics(topics_);
  }

  // Fences any earlier instance. False if that had committed more than the checks saw.
  bool take_over(ProgressReader& progress, const Plan& plan, Destination& destination) {
    if (!saved_ && !options_.no_adopt) topics_.check_adoptable(inputs_, plan);
    const std::string checked = progress.text();
    destination.fence();
    progress.read();
    if (!rebuilds_ && progress.text() != checked) return false;
    destination.announce(progress.text());
    return true;
  }

  // From the last checkpoint, or else from what the topics hold.
  Timeline recover(const Plan& plan, Engine& engine, CommitProtocol* commits, std::vector<TopicMark>& marks) {
    if (saved_) {
      Timeline start = saved_->restore(plan, topics_, is_ahead_, engine, *commits);
      marks = saved_->marks();
      start.prunes = start.prunes || (options_.prunes && !options_.rebuilds);
      return start;
    }
    if (has_lost_state_) {
      log(LogLevel::kWarning, fmt::format("pipeline {} has run before, but {} does not hold its state; starting afresh "
                                          "(--rebuild would also tombstone every key that the sources no longer hold)",
                                          options_.name, storage_->path()));
    }
    const bool has_adopted = !options_.no_adopt && topics_.adopt(inputs_, plan, engine, marks);
    if (commits != nullptr) commits->start_afresh(marks, has_adopted && options_.no_prune);
    return fresh_timeline(has_adopted, options_);
  }

  // Aborts the failed transaction. False if the run must end.
  bool prepare_restart(CommitProtocol& commits, const Destination& destination, const StopRequest& stop) {
    constexpr int kMaxInARow = 3;
    if (!commits.abort() || std::ranges::any_of(pipeline_.sources, &SourceConfig::reads_a_pipe)) return false;
    const bool was_outage = wait_for_brokers(*topics_.admin(), progress_topic_of(options_), stop);
    restarts_.progress_offset = destination.progress_offset();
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
  std::optional<ProgressReader> progress_;  // Only with state and Kafka.
  std::optional<SavedState> saved_;
  bool has_lost_state_ = false;
  bool is_ahead_ = false;
};

}  // namespace

FinishedRun run_pipeline(const Pipeline& pipeline, const RunOptions& options, StopRequest& stop, Teardown teardown) {
  RunOutputs outputs(options);
  const std::unique_ptr<Storage> storage =
      options.state_folder.empty() ? nullptr : lock_state_folder(options.state_folder);
  for (Restarts restarts;; stop.note_nothing_to_drain()) {
    Attempt attempt(pipeline, options, storage.get(), restarts);
    if (std::optional<FinishedRun> finished = attempt.run(outputs, stop, teardown)) return std::move(*finished);
  }
}

}  // namespace keyfold
