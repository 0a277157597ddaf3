#include "runner/inspect.h"

#include <fmt/format.h>

#include "io/errors.h"
#include "io/kafka/progress_topic.h"
#include "io/log.h"
#include "io/state/disk_storage.h"
#include "pipeline/settings/parsing.h"
#include "runner/destination.h"
#include "runner/explanation.h"
#include "runner/open_sources.h"
#include "runner/saved_state.h"

namespace keyfold {
namespace {

SavedCheckpoint require_latest(const Storage& storage) {
  std::optional<SavedCheckpoint> latest = find_latest_checkpoint(storage);
  if (!latest) throw std::runtime_error(fmt::format("{} holds no keyfold state", storage.path()));
  return std::move(*latest);
}

// A running instance may replace the files that are being read.
template <class Look>
auto look_patiently(const Storage& storage, Look look) {
  constexpr int kMaxTries = 5;
  for (int count = 1;; ++count) {
    const std::vector<std::string> names = storage.list();
    try {
      return look();
    } catch (const std::runtime_error&) {
      if (count == kMaxTries || storage.list() == names) throw;
    }
  }
}

// Without the brokers, that is taken to be the latest, which a crash may have kept from being committed.
SavedCheckpoint require_committed(const Storage& storage, const RunOptions& options, const OutputTopics& topics) {
  std::optional<ProgressRecord> record = read_progress_file(storage);
  if (!record && topics.admin() != nullptr) {
    ProgressReader reader(progress_topic_of(options), topics.kafka(), *topics.admin());
    reader.peek();
    record = reader.record();
  } else if (!record) {
    return require_latest(storage);
  }
  std::optional<SavedCheckpoint> committed = find_committed_checkpoint(storage, record);
  if (!committed) throw std::runtime_error(fmt::format("{} holds no committed state", storage.path()));
  return std::move(*committed);
}

}  // namespace

Inspection describe_migration(const Pipeline& pipeline, const RunOptions& options, const InputPlan& inputs) {
  const std::unique_ptr<const Storage> storage = look_at_state_folder(options.state_folder);
  const SavedState saved(*storage, look_patiently(*storage, [&] { return require_latest(*storage); }), pipeline,
                         options, inputs);
  const Migration* migration = saved.migration();
  const bool lacks_brokers = std::ranges::any_of(
      inputs.sources, [](const SourcePlan& source) { return !source.topics.empty() && source.kafka.brokers.empty(); });
  if (lacks_brokers) log(LogLevel::kWarning, "without --brokers, what the sources still hold is not checked");
  const OpenSources opened = lacks_brokers ? OpenSources() : open_sources(inputs, options);
  if (migration == nullptr || migration->differences.empty()) {
    saved.resume(opened.sources, true);
    return {fmt::format("state {}: of this pipeline, so there is nothing to migrate\n", storage->path())};
  }
  const std::vector<std::string> refusals = saved.list_refusals(opened.sources);
  if (refusals.empty()) saved.resume(opened.sources, true);
  std::string text = fmt::format("state {}: of another pipeline\n", storage->path());
  for (const std::string& difference : migration->differences) text += fmt::format("  {}\n", difference);
  text += "with --migrate:\n";
  for (const std::string& action : migration->actions) text += fmt::format("  {}\n", action);
  if (migration->actions.empty()) text += "  the stored rows are shaped again, and documents that differ are sent\n";
  for (const std::string& refusal : refusals) text += fmt::format("  refused, because {}\n", refusal);
  return {text, !refusals.empty()};
}

std::string explain_key(const Pipeline& pipeline, const RunOptions& given, const std::string& topic,
                        const std::string& key) {
  const auto view = std::ranges::find(pipeline.views, topic, &ViewConfig::topic);
  if (view == pipeline.views.end()) {
    std::vector<std::string> names;
    std::ranges::transform(pipeline.views, std::back_inserter(names), &ViewConfig::topic);
    throw UsageError(fmt::format("no view has the topic '{}'{}", topic, suggest(topic, names)));
  }
  const std::unique_ptr<const Storage> storage = look_at_state_folder(given.state_folder);
  RunOptions options = given;
  options.verifies = true;  // So no topic or schema is created.
  if (read_progress_file(*storage)) options.kafka.brokers.clear();
  const InputPlan inputs =
      plan_inputs(pipeline, options,
                  {.is_check = true, .registry_wait = {.patience = kConnectPatience}, .saved_record_types = [&storage] {
                     return saved_record_types(*storage);
                   }});
  OutputTopics topics(pipeline, options);
  topics.prepare(inputs);
  return look_patiently(*storage, [&] {
    const SavedCheckpoint checkpoint = require_committed(*storage, options, topics);
    if (!has_same_definition(checkpoint, inputs)) {
      throw std::runtime_error(fmt::format(
          "the state in {} is of another pipeline; keyfold check --state-dir lists the differences", storage->path()));
    }
    std::vector<TopicLimits> limits = topics.limits();
    for (std::size_t index = 0; index < limits.size(); ++index) {
      if (const std::size_t count = checkpoint.manifest.topics.at(index).ends.size(); count > 0)
        limits[index].partition_count = static_cast<std::uint32_t>(count);
    }
    return explain_from(*storage, checkpoint,
                        {pipeline, options, inputs, plan_stages(pipeline, options, inputs, limits)},
                        static_cast<std::uint32_t>(view - pipeline.views.begin()), key);
  });
}

}  // namespace keyfold
