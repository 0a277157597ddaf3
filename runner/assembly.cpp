#include "runner/assembly.h"

#include <fmt/core.h>

#include <future>

#include "io/kafka/topic_watch.h"
#include "io/log.h"
#include "io/state/rocks_store.h"

namespace keyfold {
namespace {

Timeline fresh_timeline(bool has_adopted, const RunOptions& options) {
  if (has_adopted && !options.verifies && !options.is_quiet) {
    log(LogLevel::kInfo,
        "the topic already has records: holding output until caught up, then sending only the difference");
  }
  const bool is_adopting = has_adopted || options.verifies;
  return {.is_adopting = is_adopting, .prunes = is_adopting && (options.prunes || options.verifies)};
}

}  // namespace

StateIdentity identity_of_run(const Pipeline& pipeline, const RunOptions& options, const InputPlan& inputs) {
  return {options.name, inputs.definition, !options.kafka.brokers.empty(), inputs.record_types,
          options.state_folder.empty() ? "" : encode_summary(summarize(pipeline, options, inputs))};
}

void check_rebuild(const RunOptions& options, const InputPlan& inputs, const Storage* storage, Sources sources) {
  if (!options.refuses_loss()) return;
  std::vector<std::string> names;
  names.reserve(inputs.sources.size());
  for (const SourcePlan& source : inputs.sources) names.push_back(source.name);
  const std::string loss = describe_loss(storage, sources, names);
  if (loss.empty()) return;
  throw std::runtime_error(
      fmt::format("not rebuilding, because {}. Add --prune to tombstone every key that the sources do not hold now, "
                  "live or not; or --no-prune to leave those keys as they are, deleted or not. Either way, documents "
                  "are computed without the rows that are gone",
                  loss));
}

Assembly::Assembly(const RunParts& parts, const OpenProgress& open_progress)
    : parts_(parts),
      plan_(plan_stages(parts.pipeline, parts.options, parts.inputs, parts.topics.limits())),
      destination_(plan_, parts.options, parts.topics),
      store_(parts.storage != nullptr ? parts.storage->make_store(parts.options.memory.store_bytes)
                                      : make_rocks_store("", parts.options.memory.store_bytes)),
      commits_(parts.storage == nullptr
                   ? nullptr
                   : std::make_unique<CommitProtocol>(StateFolder(*parts.storage), open_progress(destination_), *store_,
                                                      plan_, parts.identity)),
      patcher_(parts.inputs.tables, plan_.shard_count),
      engine_(plan_, parts.opened.sources, patcher_, destination_.sink(), parts.outputs.input_reporter, *store_,
              commits_.get()),
      monitor_(parts.options, parts.outputs, metrics()) {
  if (parts.outputs.trace) engine_.trace_to(*parts.outputs.trace);
}

// The engine calls on the commit protocol at each checkpoint, and at its end.
FinishedRun Assembly::run(SavedState* saved, bool is_ahead, StopRequest& stop) {
  Timeline start;
  Outcome outcome = Outcome::kDone;
  try {
    std::vector<TopicMark> marks;
    // The allocator lets the workers reuse what a thread has allocated only once that thread has ended.
    start = std::async(std::launch::async, [&] { return recover(saved, is_ahead, marks); }).get();
    const std::unique_ptr<TopicWatch> watch = destination_.watch_topics(marks);
    const StopRequest::Scope stop_on_request(stop, [this] { engine_.stop(); });
    const std::unique_ptr<ProgressBar> bar = monitor_.show_progress();
    outcome = engine_.run(start);
    if (watch) watch->finish();
  } catch (const std::exception&) {
    monitor_.report_failure();
    throw;
  }
  destination_.close();
  const RunReport report = monitor_.report(outcome);
  destination_.show_embedded();
  return {monitor_.conclude(report, outcome, start), report_as_json(report)};
}

Timeline Assembly::recover(SavedState* saved, bool is_ahead, std::vector<TopicMark>& marks) {
  const RunOptions& options = parts_.options;
  if (saved != nullptr) {
    Timeline start = saved->restore(plan_, parts_.topics, is_ahead, engine_, *commits_);
    marks = saved->marks();
    start.prunes = start.prunes || (options.prunes && !options.rebuilds);
    return start;
  }
  marks = parts_.topics.blank_marks();
  const bool has_adopted = !options.no_adopt && parts_.topics.adopt(parts_.inputs, plan_, engine_, marks);
  if (commits_) commits_->start_afresh(marks, has_adopted && options.no_prune);
  return fresh_timeline(has_adopted, options);
}

}  // namespace keyfold
