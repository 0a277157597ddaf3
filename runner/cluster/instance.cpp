#include "runner/cluster/instance.h"

#include <fmt/format.h>
#include <unistd.h>

#include <array>
#include <filesystem>

#include "io/errors.h"
#include "io/kafka/topic_checker.h"
#include "io/log.h"
#include "io/state/disk_storage.h"
#include "io/state/folder_index.h"
#include "io/state/state_folder.h"
#include "runner/cluster/admission.h"
#include "runner/cluster/relay.h"
#include "runner/cluster/slice_run.h"
#include "runner/kafka_names.h"

namespace keyfold {
namespace {

using Role = SliceGauges::Role;

void check_usage(const Pipeline& pipeline, const RunOptions& options) {
  if (options.state_folder.empty()) throw UsageError("--cluster needs --state-dir, for its cache of the state");
  if (options.kafka.brokers.empty())
    throw UsageError("--cluster keeps its state in Kafka, so it needs --brokers and no --output");
  if (options.kafka.properties.contains("group.instance.id"))
    throw UsageError("--cluster does not go with the Kafka property group.instance.id");
  for (const SourceConfig& source : pipeline.sources) {
    if (source.reads_a_pipe()) {
      throw UsageError(fmt::format(
          "--cluster cannot read a pipe, as source {} does: no other machine could go on with it", source.name));
    }
    if (source.make_custom && !options.slice.is_whole())
      throw UsageError(fmt::format("--slices cannot share source {}, which is the program's own", source.name));
  }
}

// A folder of another pipeline would be overwritten.
void check_folder(const Storage& storage, const RunOptions& options) {
  std::optional<SavedCheckpoint> saved;
  try {
    if (!storage.exists(kCachedIndexName)) saved = find_latest_checkpoint(storage);
  } catch (const RefusedState&) {
    return;
  }
  if (saved && saved->manifest.name != options.name && !options.rebuilds) {
    throw RefusedState(fmt::format("the state in {} is of the pipeline named {}", storage.path(), saved->manifest.name),
                       "Check --state-dir and --name");
  }
}

RunOptions options_of_slice(RunOptions options, std::uint32_t slice) {
  options.slice.index = slice;
  if (options.slice.is_whole()) return options;
  options.state_folder = std::filesystem::path(options.state_folder) / fmt::format("slice-{}", slice);
  for (std::string* path : {&options.stats_path, &options.trace_path, &options.dead_letter_path}) {
    if (!path->empty() && !path->starts_with("/dev/")) *path += fmt::format(".{}", slice);
  }
  return options;
}

// It begins with the time, so the oldest members are dealt slices first, and a newcomer stands by.
std::string make_client_id() {
  std::array<char, 256> host{};
  ::gethostname(host.data(), host.size() - 1);
  return fmt::format("{} {} {}", utc_timestamp(), host.data(), ::getpid());
}

// Standbys and idle slices write nothing, so they would not notice.
void watch_state_topic(const ClusterContext& cluster, Duty& duty) {
  constexpr int kMaxDoubts = 3;
  const std::string topic = state_topic_of(cluster.options);
  KafkaAdmin admin(cluster.options.kafka, kConnectPatience);
  std::vector<std::int64_t> ends(cluster.options.slice_count);
  for (int doubts = 0; !duty.ending().is_raised(); duty.ending().sleep(std::chrono::seconds(1))) {
    std::string sign = admin.partition_count(topic, std::chrono::seconds(1)) == ends.size() ? "" : "it is not there";
    for (std::uint32_t slice = 0; slice < ends.size() && sign.empty() && !duty.ending().is_raised(); ++slice) {
      const std::int64_t end = admin.offsets(topic, static_cast<std::int32_t>(slice)).second;
      if (end < ends[slice]) sign = fmt::format("partition {} went back from offset {} to {}", slice, ends[slice], end);
      // So that tools which watch consumer groups see no lag.
      if (end > ends[slice]) std::ignore = cluster.member.confirm(slice, ends[slice] = end);
    }
    doubts = sign.empty() ? 0 : doubts + 1;
    if (doubts == kMaxDoubts) throw RefusedState(describe_lost_state_topic(cluster.options, sign));
    duty.note_progress();
  }
}

class Instance {
 public:
  Instance(const Pipeline& pipeline, const RunOptions& options, const ClusterPlan& plan, std::vector<SliceHome>& homes,
           MetricsServer* metrics, Teardown teardown)
      : homes_(homes),
        member_(options.kafka, group_of(options), state_topic_of(options), make_client_id()),
        cluster_{pipeline, options, plan, member_, metrics, teardown},
        slices_(homes.size()),
        finished_(homes.size()) {
    watch_ = start_chore("topic " + state_topic_of(options), [this](Duty& duty) { watch_state_topic(cluster_, duty); });
  }

  ~Instance() {
    for (SliceHome& home : homes_) home.gauges.role = Role::kNone;
    for_each_duty(&Duty::abandon);
  }

  FinishedRun run(const StopRequest& stop) {
    try {
      for (; !stop.is_made() && !has_ended(); std::this_thread::sleep_for(std::chrono::milliseconds(10))) {
        collect();
        if (const std::optional<std::set<std::uint32_t>> assigned = member_.assignment()) follow(*assigned);
      }
    } catch (const std::exception&) {
      drain_after_failure();
      throw;
    }
    drain();
    return conclude();
  }

 private:
  template <class Chore>
  static std::unique_ptr<Duty> start_chore(std::string title, Chore chore) {
    return std::make_unique<Duty>(std::move(title), true, [chore](Duty& duty) {
      chore(duty);
      return std::nullopt;
    });
  }

  template <class Visit>
  void for_each_duty(Visit visit) {
    for (std::vector<std::unique_ptr<Duty>>* duties : {&slices_, &relays_}) {
      for (const std::unique_ptr<Duty>& duty : *duties) {
        if (duty) std::invoke(visit, *duty);
      }
    }
    if (watch_) std::invoke(visit, *watch_);
  }

  // Rethrows the first failure.
  void collect() {
    const auto take = [](std::unique_ptr<Duty>& duty) {
      return duty && duty->is_done() ? std::exchange(duty, nullptr)->result() : std::nullopt;
    };
    std::ignore = take(watch_);
    for (std::unique_ptr<Duty>& relay : relays_) std::ignore = take(relay);
    std::erase(relays_, nullptr);
    for (std::size_t slice = 0; slice < slices_.size(); ++slice) {
      const bool is_abandoned = slices_[slice] && slices_[slice]->is_abandoned();
      std::optional<FinishedRun> finished = take(slices_[slice]);
      if (!finished || is_abandoned) continue;
      finished_[slice] = std::move(finished);
      homes_[slice].gauges.is_finished = true;
    }
  }

  void follow(const std::set<std::uint32_t>& assigned) {
    const RunOptions& options = cluster_.options;
    if (std::exchange(assigned_, assigned) != assigned) {
      cluster_.held_count = assigned.empty() ? slices_.size() : assigned.size();
      state_bytes_ =
          share_memory(options.memory_bytes, options.workers, cluster_.pipeline.sources.size(), cluster_.held_count)
              .state_bytes;
      if (!options.is_quiet) {
        log(LogLevel::kInfo, assigned.empty() ? "standing by"
                                              : fmt::format("assigned slice{} {}", assigned.size() == 1 ? "" : "s",
                                                            fmt::join(assigned, ", ")));
      }
    }
    for (std::uint32_t slice = 0; slice < slices_.size(); ++slice)
      give_role(slice, assigned.contains(slice) ? Role::kOwner : assigned.empty() ? Role::kStandby : Role::kNone);
    if (!assigned.contains(0)) {
      for (const std::unique_ptr<Duty>& relay : relays_) relay->abandon();
    } else if (relays_.empty()) {
      start_relays();
    }
  }

  // A slice's folder has one user, so a new duty waits for the old one to end.
  void give_role(std::uint32_t slice, Role role) {
    std::unique_ptr<Duty>& duty = slices_[slice];
    SliceHome& home = homes_[slice];
    home.gauges.role = role;
    if (!duty && role != Role::kNone && !finished_[slice]) {
      duty = std::make_unique<Duty>(fmt::format("slice {}", slice), role == Role::kOwner,
                                    [this, &home](Duty& own) { return run_slice(cluster_, home, own); });
    }
    if (!duty || duty->is_abandoned()) return;
    if (role == Role::kNone || (role == Role::kStandby && duty->is_owned())) return duty->abandon();
    if (role == Role::kOwner) duty->promote();
    duty->limit_state(state_bytes_);
  }

  void start_relays() {
    for (const SourcePlan& source : cluster_.plan.inputs.sources) {
      if (source.is_relayed)
        relays_.push_back(start_chore("source " + source.name, [&](Duty& duty) { run_relay(cluster_, source, duty); }));
    }
    if (relays_.empty()) return;
    relays_.push_back(
        start_chore("topic " + steps_topic_of(cluster_.options), [this](Duty& duty) { trim_steps(cluster_, duty); }));
  }

  // After bad input, other slices go on only if they are sure to end.
  [[nodiscard]] bool has_ended() const {
    if (!assigned_ || assigned_->empty()) return false;
    const RunOptions& options = cluster_.options;
    const auto is_live = [](const SourceConfig& source) {
      return source.files.empty() ? source.sql.empty() : !!source.url;
    };
    const bool is_endless =
        !options.ends_when_caught_up && (options.follows || std::ranges::any_of(cluster_.pipeline.sources, is_live));
    const auto has_failed = [](const std::optional<FinishedRun>& run) {
      return run && run->status != ExitStatus::kDone;
    };
    return (is_endless && std::ranges::any_of(finished_, has_failed)) ||
           std::ranges::all_of(*assigned_, [this](std::uint32_t slice) { return finished_[slice].has_value(); });
  }

  [[nodiscard]] bool is_working() const {
    return !relays_.empty() || std::ranges::any_of(slices_, [](const auto& duty) { return duty != nullptr; });
  }

  // What has gone to another instance meanwhile is not waited for.
  void drain() {
    for (SliceHome& home : homes_) home.gauges.role = Role::kNone;
    for_each_duty(&Duty::stop);
    for (collect(); is_working(); collect()) std::this_thread::sleep_for(std::chrono::milliseconds(2));
  }

  // The cause of the first failure may keep the others from committing.
  void drain_after_failure() {
    constexpr std::chrono::seconds kPatience{5};
    for_each_duty(&Duty::stop);
    bool is_done = false;
    for (const Stopwatch watch; !is_done && watch.elapsed() < kPatience;) {
      std::this_thread::sleep_for(std::chrono::milliseconds(10));
      is_done = true;
      for_each_duty([&is_done](const Duty& duty) { is_done = is_done && duty.is_done(); });
    }
  }

  [[nodiscard]] FinishedRun conclude() const {
    ExitStatus status = ExitStatus::kDone;
    std::vector<std::string> reports;
    for (const std::optional<FinishedRun>& run : finished_) {
      if (run) status = std::max(status, run->status);
      reports.push_back(run ? run->report : "null");
    }
    return {status, reports.size() == 1 ? reports.front() : fmt::format("[{}]", fmt::join(reports, ","))};
  }

  std::vector<SliceHome>& homes_;
  GroupMember member_;
  ClusterContext cluster_;
  std::optional<std::set<std::uint32_t>> assigned_;
  std::size_t state_bytes_ = 0;  // Each slice's.
  std::unique_ptr<Duty> watch_;
  std::vector<std::unique_ptr<Duty>> relays_;
  std::vector<std::unique_ptr<Duty>> slices_;  // These two by slice.
  std::vector<std::optional<FinishedRun>> finished_;
};

}  // namespace

FinishedRun run_instance(const Pipeline& pipeline, const RunOptions& options, StopRequest& stop, Teardown teardown) {
  check_usage(pipeline, options);
  const std::unique_ptr<Storage> whole_folder =
      options.slice.is_whole() ? nullptr : lock_state_folder(options.state_folder);
  std::vector<SliceGauges> gauges(options.slice_count);
  std::vector<SliceHome> homes;
  homes.reserve(gauges.size());
  for (std::uint32_t slice = 0; slice < options.slice_count; ++slice) {
    RunOptions own = options_of_slice(options, slice);
    homes.push_back({own, lock_state_folder(own.state_folder), std::make_unique<RunOutputs>(own), gauges[slice]});
    check_folder(*homes.back().storage, options);
  }
  const std::unique_ptr<MetricsServer> metrics =
      options.metrics_address.empty() ? nullptr : std::make_unique<MetricsServer>(options.metrics_address, gauges);

  for (RunOptions asked = options;; asked.rebuilds = asked.migrates = false, stop.note_nothing_to_drain()) {
    Storage& first = *homes.front().storage;
    const ClusterPlan plan = seek_admission(pipeline, asked, first, whole_folder ? *whole_folder : first);
    try {
      const StopRequest::Scope has_something_to_drain(stop, [] {});
      return Instance(pipeline, options, plan, homes, metrics.get(), teardown).run(stop);
    } catch (const CharterChanged& change) {
      log(LogLevel::kWarning, fmt::format("{}; joining it again", change.what()));
    }
  }
}

}  // namespace keyfold
