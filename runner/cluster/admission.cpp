#include "runner/cluster/admission.h"

#include <fmt/format.h>

#include <thread>

#include "io/errors.h"
#include "io/kafka/progress_topic.h"
#include "io/kafka/state_topic.h"
#include "io/log.h"
#include "io/time/civil_time.h"
#include "pipeline/division.h"
#include "runner/assembly.h"
#include "runner/cluster/alignment.h"
#include "runner/migration/differences.h"

namespace keyfold {
namespace {

class Admission {
 public:
  Admission(const Pipeline& pipeline, const RunOptions& options, Storage& storage, const Storage& whole_folder)
      : pipeline_(pipeline),
        options_(options),
        storage_(storage),
        whole_folder_(whole_folder),
        topics_(pipeline, options),
        admin_(*topics_.admin()),
        progress_(progress_topic_of(options), topics_.kafka(), admin_) {
    progress_.peek();
    old_ = decode_charter(progress_.value(kCharterKey));
  }

  // Nothing if it must look again.
  std::optional<ClusterPlan> decide(bool may_wait) {
    const bool has_members = old_ && (options_.rebuilds || options_.migrates) && !members().empty();
    if (old_ && !options_.rebuilds) return continue_from(*old_, has_members, may_wait);
    if (old_ && has_members) return join_rebuild(*old_, may_wait);
    return found();
  }

 private:
  [[nodiscard]] std::vector<GroupMemberFacts> members() const { return admin_.list_members(group_of(options_)); }

  [[nodiscard]] InputPlan plan_by(const Charter& charter) const {
    Planning planning;
    planning.saved_record_types = [&charter] { return std::optional(charter.record_types); };
    planning.topics = topics_.limits();
    planning.facts = charter.facts;
    return plan_inputs(pipeline_, options_, planning);
  }

  std::optional<ClusterPlan> continue_from(const Charter& old, bool has_members, bool may_wait) {
    Charter charter = old;
    if (charter.slice_count != options_.slice_count) {
      throw RefusedState(
          fmt::format("cluster {} has {} slices, not {}", options_.name, charter.slice_count, options_.slice_count),
          fmt::format("Give --slices {}", charter.slice_count));
    }
    require_state_topic();
    const InputPlan inputs = plan_by(charter);
    if (options_.migrates) charter.facts.whole_row_tables = find_whole_row_tables(inputs);
    const bool is_same = (options_.migrates ? plan_by(charter) : inputs).definition == charter.definition;
    if (is_same) return join(old, inputs);
    if (!options_.migrates) {
      throw RefusedState(fmt::format("this is not the pipeline that cluster {} runs: {}", options_.name,
                                     fmt::join(list_differences(decode_summary(charter.summary),
                                                                summarize(pipeline_, options_, inputs)),
                                               "; ")),
                         "Change it back, or stop every instance and start them with --migrate");
    }
    if (has_members) return wait_or_refuse("--migrate", may_wait);
    topics_.prepare(inputs);
    return enact(charter, plan_by(charter));
  }

  // The same command may be given to every machine.
  std::optional<ClusterPlan> join_rebuild(const Charter& charter, bool may_wait) {
    const bool is_recent = progress_.time_ms(kCharterKey) > wall_clock_ms() - kSameStartMs;
    if (charter.rebuilds && is_recent && charter.slice_count == options_.slice_count) {
      if (const InputPlan inputs = plan_by(charter); inputs.definition == charter.definition) {
        log(LogLevel::kInfo, "another instance has just begun to rebuild; joining it");
        return join(charter, inputs);
      }
    }
    return wait_or_refuse("--rebuild", may_wait);
  }

  // One that was killed stays a member until its session ends.
  [[nodiscard]] std::optional<ClusterPlan> wait_or_refuse(std::string_view flag, bool may_wait) const {
    if (may_wait) return std::nullopt;
    std::vector<std::string> names;
    std::ranges::transform(members(), std::back_inserter(names), &GroupMemberFacts::client_id);
    throw std::runtime_error(
        fmt::format("{} needs every instance of cluster {} stopped first, and these are running: {}", flag,
                    options_.name, fmt::join(names, ", ")));
  }

  void require_state_topic() const {
    const std::optional<std::uint32_t> count = admin_.partition_count(state_topic_of(options_));
    if (count == options_.slice_count) return;
    throw RefusedState(describe_lost_state_topic(
        options_,
        count ? fmt::format("it has {} partitions, not {}", *count, options_.slice_count) : "it is not there"));
  }

  // Preparing would make a deleted topic again, empty.
  ClusterPlan join(const Charter& charter, const InputPlan& inputs) {
    require_output_topics(pipeline_, admin_);
    topics_.prepare(inputs);
    return {charter, options_.slice.is_whole() ? inputs : plan_by(charter), admin_.prepare({state_topic_of(options_)})};
  }

  std::optional<ClusterPlan> found() {
    Charter charter{.slice_count = options_.slice_count,
                    .rebuilds = options_.rebuilds,
                    .prunes = options_.prunes,
                    .no_prune = options_.no_prune,
                    .no_adopt = options_.no_adopt};
    Planning planning;
    if (!options_.rebuilds) planning.saved_record_types = [this] { return saved_record_types(storage_); };
    InputPlan inputs = plan_inputs(pipeline_, options_, planning);
    check_sources(inputs);
    topics_.prepare(inputs);
    if (options_.slice.is_whole()) return enact(charter, std::move(inputs));

    charter.record_types = inputs.record_types;
    charter.facts.whole_row_tables = find_whole_row_tables(inputs);
    inputs = plan_by(charter);
    const Plan plan = plan_stages(pipeline_, options_, inputs, topics_.limits());
    if (std::ranges::max(plan.views, {}, &ViewPlan::partition_count).partition_count < options_.slice_count)
      log(LogLevel::kWarning, "no topic has as many partitions as there are slices, so some slices will send nothing");
    for (const SourcePlan& source : inputs.sources) {
      if (may_be_aligned(source, inputs) && is_partitioned_alike(source, inputs, plan))
        charter.facts.aligned_sources.insert(source.name);
    }
    return enact(charter, plan_by(charter));
  }

  // What a single machine checks before it changes anything.
  void check_sources(const InputPlan& inputs) {
    const OpenSources opened = open_sources(inputs, options_);
    if (options_.rebuilds) return check_rebuild(options_, inputs, &find_old_state(), opened.sources);
    const std::optional<ProgressRecord> record = progress_.record();
    const std::string state_topic = state_topic_of(options_);
    if (!record && admin_.partition_count(state_topic) && admin_.offsets(state_topic, 0).second > 0) {
      throw RefusedState(
          fmt::format("the progress topic {} was deleted or recreated, so the state in topic {} cannot "
                      "be continued",
                      progress_topic_of(options_), state_topic));
    }
    if (record && !options_.slice.is_whole()) {
      throw RefusedState(fmt::format("pipeline {} has run on one machine, which is one slice and not {}", options_.name,
                                     options_.slice_count),
                         "Leave out --slices");
    }
    local_ = find_resumable(storage_, record, identity_of_run(pipeline_, options_, inputs));
    if (record && !local_) {
      throw RefusedState(fmt::format("pipeline {} has run on one machine, and {} does not hold its state",
                                     options_.name, storage_.path()),
                         "Start that machine with --cluster first");
    }
    if (!local_) {
      for (const auto& source : opened.sources) source->start_afresh();
      return;
    }
    SavedState saved(storage_, *local_, pipeline_, options_, inputs);
    saved.require_migration_allowed();
    saved.check_topics(topics_);
    saved.resume(opened.sources);
  }

  // It says what the sources once held. A cluster's is in Kafka, whatever its folders have.
  const Storage& find_old_state() {
    const std::string topic = state_topic_of(options_);
    if (old_ && options_.refuses_loss() && admin_.partition_count(topic)) {
      try {
        StateFollower follower(options_.kafka, admin_, topic, 0, storage_);
        while (!follower.is_caught_up()) follower.follow(std::chrono::milliseconds(100));
      } catch (const RefusedState& error) {
        log(LogLevel::kWarning, error.what());  // A rebuild is the remedy for that.
      }
    }
    return old_ && !latest_state_file(storage_).empty() ? storage_ : whole_folder_;
  }

  // Only a rebuild comes to one with other partitions, and it needs nothing that they hold.
  TopicFacts prepare_own(TopicRequest request, bool is_progress) {
    const std::optional<std::uint32_t> count = admin_.partition_count(request.name);
    if (count && count != request.partitions && !(is_progress && count > request.partitions)) {
      if (!options_.rebuilds || !request.may_create) {
        throw std::runtime_error(fmt::format("topic {} has {} partitions, and needs one for each of the {} slices",
                                             request.name, *count, options_.slice_count));
      }
      admin_.remove(request.name);
      is_progress_remade_ = is_progress_remade_ || is_progress;
    } else if (count) {
      request.partitions = count;
    }
    if (is_progress) return prepare_progress_topic(request, admin_);
    request.properties = {{"cleanup.policy", "compact"}, {"segment.bytes", "268435456"}};
    const TopicFacts facts = admin_.prepare(request);
    if (const std::string policy = admin_.describe(request.name)["cleanup.policy"];
        !policy.empty() && policy != "compact")
      throw std::runtime_error(fmt::format("topic {} needs cleanup.policy=compact, not {}", request.name, policy));
    return facts;
  }

  std::optional<ClusterPlan> enact(Charter charter, InputPlan inputs) {
    const bool keeps_state = old_ && !options_.rebuilds;
    charter.epoch = random_id();
    if (!keeps_state) charter.origin = charter.epoch;
    charter.definition = inputs.definition;
    charter.record_types = inputs.record_types;
    charter.summary = encode_summary(summarize(pipeline_, options_, inputs));
    if (std::ranges::any_of(inputs.sources, &SourcePlan::is_relayed)) {
      TopicRequest steps = own_topic(options_, steps_topic_of(options_), 1);
      steps.properties = {{"cleanup.policy", "delete"}, {"retention.ms", "-1"}, {"segment.bytes", "268435456"}};
      std::ignore = admin_.prepare(steps);
    }
    const std::vector facts{prepare_own(own_topic(options_, state_topic_of(options_), charter.slice_count), false),
                            prepare_own(own_topic(options_, progress_topic_of(options_), charter.slice_count), true)};
    const Plan no_views;
    KafkaSink sink(topics_.kafka(), no_views, facts, transactional_id_of(options_, 0));
    const std::string checked = progress_.value(kCharterKey) + (local_ ? progress_.text() : "");
    sink.begin_transactions();
    if (!is_progress_remade_) progress_.read();
    if (progress_.value(kCharterKey) + (local_ ? progress_.text() : "") != checked) return std::nullopt;
    for (std::uint32_t slice = 1; old_ && slice < old_->slice_count; ++slice)
      KafkaSink(topics_.kafka(), no_views, facts, transactional_id_of(options_, slice)).begin_transactions();

    const KafkaObject<rd_kafka_topic_t> topic = sink.open_topic(progress_topic_of(options_));
    const auto record_of = [&](std::uint32_t slice) {
      ProgressReader reader(progress_topic_of(options_), topics_.kafka(), admin_, slice);
      if (keeps_state || local_) reader.read();
      ProgressRecord record = reader.record().value_or(ProgressRecord());
      record.slice = {.epoch = charter.epoch, .refusal = record.slice ? record.slice->refusal : ""};
      return record;
    };
    const ProgressRecord first = record_of(0);
    for (std::uint32_t slice = 1; slice < charter.slice_count; ++slice)
      sink.add(topic.get(), slice, kProgressKey, encode_progress(record_of(slice)));
    sink.add(topic.get(), 0, kCharterKey, encode_charter(charter));
    commit_first_slice(first, sink, facts.front());
    return ClusterPlan{std::move(charter), std::move(inputs), facts.front()};
  }

  void commit_first_slice(const ProgressRecord& record, KafkaSink& sink, const TopicFacts& state_topic) {
    auto progress = std::make_unique<ProgressTopic>(progress_topic_of(options_), sink);
    if (!local_) return progress->commit(record);
    log(LogLevel::kInfo, fmt::format("copying the state in {} to topic {}", storage_.path(), state_topic_of(options_)));
    StateFolder(storage_).continue_from(local_);
    MirrorWriter(storage_,
                 std::make_unique<KafkaStateLog>(sink, state_topic_of(options_), 0,
                                                 piece_bytes_for(topics_.kafka(), state_topic)),
                 std::move(progress))
        .commit(record);
  }

  static constexpr std::int64_t kSameStartMs = 600'000;

  const Pipeline& pipeline_;
  const RunOptions& options_;
  Storage& storage_;
  const Storage& whole_folder_;
  OutputTopics topics_;
  KafkaAdmin& admin_;
  ProgressReader progress_;
  std::optional<Charter> old_;
  std::optional<SavedCheckpoint> local_;  // Of a single machine that is becoming a cluster.
  bool is_progress_remade_ = false;
};

}  // namespace

ClusterPlan seek_admission(const Pipeline& pipeline, const RunOptions& options, Storage& storage,
                           const Storage& whole_folder) {
  constexpr std::chrono::seconds kPatience{15};
  for (const Stopwatch watch;; std::this_thread::sleep_for(std::chrono::milliseconds(300))) {
    const bool may_wait = watch.elapsed() < kPatience;
    try {
      if (std::optional<ClusterPlan> plan = Admission(pipeline, options, storage, whole_folder).decide(may_wait))
        return std::move(*plan);
    } catch (const DeliveryError&) {
      if (!may_wait) throw;  // Otherwise another instance may be writing the charter too.
    } catch (const BrokersAway&) {
      if (!may_wait) throw;
    }
  }
}

std::string describe_lost_state_topic(const RunOptions& options, std::string_view sign) {
  return fmt::format("the state topic {} was deleted or recreated, or has lost records: {}", state_topic_of(options),
                     sign);
}

}  // namespace keyfold
