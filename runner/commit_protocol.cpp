#include "runner/commit_protocol.h"

#include <fmt/core.h>

#include <algorithm>
#include <csignal>
#include <cstdlib>
#include <random>

#include "engine/core/assert.h"
#include "io/errors.h"
#include "io/log.h"

namespace keyfold {
namespace {

std::string new_lineage() {
  std::random_device random;
  return fmt::format("{:08x}{:08x}{:08x}", random(), random(), random());
}

}  // namespace

CommitProtocol::CommitProtocol(StateFolder folder, std::unique_ptr<ProgressStore> progress, const Plan& plan,
                               Identity identity)
    : folder_(std::move(folder)),
      progress_(std::move(progress)),
      plan_(plan),
      manifest_{.progress = {new_lineage()}, .name = std::move(identity.name), .definition = identity.definition} {
  for (const ViewPlan& view : plan.views)
    manifest_.topics.push_back(
        {view.topic, std::vector<std::uint64_t>(identity.is_to_kafka ? view.partition_count : 0)});
}

std::optional<Timeline> CommitProtocol::recover(std::span<const std::unique_ptr<Source>> sources,
                                                const std::function<void(std::string_view)>& restore_block) {
  const std::optional<ProgressRecord> progress = progress_->read();
  const std::optional<SavedCheckpoint> saved = folder_.recover(progress);
  if (!saved) {
    if (progress) {
      log(LogLevel::kWarning, fmt::format("pipeline {} has run before, but {} does not hold its state; starting afresh "
                                          "(--rebuild would also remove keys deleted meanwhile)",
                                          manifest_.name, folder_.storage().path()));
    }
    return std::nullopt;
  }

  const Manifest& manifest = saved->manifest;
  if (manifest.definition != manifest_.definition) {
    throw RefusedState(fmt::format("the tables, views or sources have changed since the state in {} was saved",
                                   folder_.storage().path()),
                       "Change them back");
  }
  check_topics(manifest);
  for (std::size_t source = 0; source < sources.size(); ++source)
    sources[source]->resume(manifest.sources[source].position.bytes);
  read_blocks(folder_.storage(), *saved, restore_block);
  folder_.continue_from(saved);
  manifest_.progress = manifest.progress;
  manifest_.topics = manifest.topics;
  return manifest.timeline;
}

// A log's end never moves back, whatever is compacted or deleted.
void CommitProtocol::check_topics(const Manifest& saved) const {
  const TopicEnds actual = progress_->topic_ends();
  for (std::size_t view = 0; view < saved.topics.size(); ++view) {
    const auto& [topic, ends] = saved.topics[view];
    if (ends.empty() != actual.empty()) {
      throw RefusedState(fmt::format("the state in {} is of a run {} Kafka", folder_.storage().path(),
                                     ends.empty() ? "without" : "with"),
                         "Use another folder");
    }
    if (!ends.empty() && ends.size() != actual[view].size()) {
      throw RefusedState(
          fmt::format("topic {} was repartitioned or recreated: it had {} partitions and has {}, so its keys have "
                      "moved, and if it still holds them it must be deleted",
                      topic, ends.size(), actual[view].size()));
    }
    for (std::size_t partition = 0; partition < ends.size(); ++partition) {
      if (actual[view][partition] >= ends[partition]) continue;
      throw RefusedState(
          fmt::format("topic {} was recreated or has lost records: partition {} ends at offset {}, not {}", topic,
                      partition, actual[view][partition], ends[partition]));
    }
  }
}

bool CommitProtocol::begin(std::uint64_t live_bytes) {
  KEYFOLD_ASSERT(!is_begun_, "no checkpoint follows one that was left unfinished");
  is_begun_ = true;
  crash_point("begin");
  return folder_.begin(live_bytes);
}

void CommitProtocol::commit(const Checkpoint& checkpoint) {
  KEYFOLD_ASSERT(is_begun_, "a checkpoint is committed once");
  crash_point("entries-written");
  update_manifest(checkpoint, progress_->flush());
  crash_point("output-flushed");
  folder_.add_manifest(manifest_);
  crash_point("state-synced");
  progress_->commit(manifest_.progress);
  crash_point("committed");
  ++commit_count_;
  is_begun_ = false;
  folder_.note_committed();
}

void CommitProtocol::update_manifest(const Checkpoint& checkpoint, const TopicEnds& delivered) {
  KEYFOLD_ASSERT(checkpoint.timeline.closed_step >= manifest_.timeline.closed_step, "checkpoints are in step order");
  ++manifest_.progress.checkpoint;
  manifest_.timeline = checkpoint.timeline;
  manifest_.sources.clear();
  for (const Position& position : checkpoint.positions)
    manifest_.sources.push_back({plan_.source_names[manifest_.sources.size()], position});
  manifest_.tables.clear();
  for (const Checkpoint::TableSize& table : checkpoint.tables)
    manifest_.tables.push_back({plan_.tables[manifest_.tables.size()].name, table.keys, table.bytes});
  for (std::size_t view = 0; view < delivered.size(); ++view) {
    std::vector<std::uint64_t>& ends = manifest_.topics[view].ends;
    std::ranges::transform(ends, delivered[view], ends.begin(),
                           [](auto old_end, auto end) { return std::max(old_end, end); });
  }
}

// For crash tests: KEYFOLD_CRASH_AT=POINT:N kills the process at that point of its Nth checkpoint.
void CommitProtocol::crash_point(std::string_view point) const {
  static const char* const wanted = std::getenv("KEYFOLD_CRASH_AT");  // NOLINT(concurrency-mt-unsafe): nothing sets any
  if (wanted != nullptr && fmt::format("{}:{}", point, commit_count_ + 1) == wanted) std::raise(SIGKILL);
}

}  // namespace keyfold
