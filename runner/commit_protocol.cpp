#include "runner/commit_protocol.h"

#include <fmt/core.h>

#include <csignal>
#include <cstdlib>
#include <system_error>

#include "engine/core/assert.h"
#include "engine/state/serializer.h"

namespace keyfold {
namespace {

// The last two decide which documents can be sent, and those that could not must be tried again.
Digest layout_of(const Plan& plan, const StateIdentity& identity) {
  ByteBuffer out;
  put_number(out, kStoreLayout);
  put_digest(out, identity.definition);
  put_number(out, plan.shard_count);
  for (const ViewPlan& view : plan.views) {
    put_number(out, view.partition_count);
    put_number(out, view.max_record_bytes);
  }
  put_flag(out, plan.skips_bad_input);
  return digest_of(out.view());
}

}  // namespace

CommitProtocol::CommitProtocol(StateFolder folder, std::unique_ptr<ProgressStore> progress, WorkingStore& store,
                               const Plan& plan, const StateIdentity& identity)
    : folder_(std::move(folder)),
      progress_(std::move(progress)),
      store_(store),
      plan_(plan),
      store_layout_(layout_of(plan, identity)),
      manifest_{.progress = {random_id()},
                .name = identity.name,
                .definition = identity.definition,
                .record_types = identity.record_types,
                .summary = identity.summary} {}

bool CommitProtocol::can_resume_store(const SavedCheckpoint& saved) const {
  return saved.manifest.store_layout == store_layout_ && saved.manifest.timeline.is_settled();
}

Timeline CommitProtocol::resume_store(const SavedCheckpoint& saved, const OnBlock& restore_block) {
  store_.start_from(store_name_of(saved.file));
  read_blocks(folder_.storage(), saved, restore_block);
  take_over(saved, saved.manifest);
  Timeline start = saved.manifest.timeline;
  start.restored = Timeline::Restored::kOperators;
  return start;
}

Timeline CommitProtocol::continue_from(const SavedCheckpoint& saved, const Manifest& manifest) {
  take_over(saved, manifest);
  if (saved.has_store() || manifest.timeline.restored != Timeline::Restored::kRows) folder_.begin_another_file();
  return manifest.timeline;
}

void CommitProtocol::take_over(const SavedCheckpoint& saved, const Manifest& manifest) {
  folder_.continue_from(saved);
  manifest_.progress = manifest.progress;
  manifest_.topics = manifest.topics;
  manifest_.summary = manifest.summary;
  manifest_.is_incomplete = manifest.is_incomplete;
}

void CommitProtocol::start_afresh(std::vector<TopicMark> topics, bool is_incomplete) {
  folder_.continue_from(std::nullopt);
  manifest_.topics = std::move(topics);
  manifest_.is_incomplete = is_incomplete;
}

Saving CommitProtocol::begin(const StateSize& size) {
  KEYFOLD_ASSERT(!is_begun_, "no checkpoint follows one that was left unfinished");
  is_begun_ = true;
  crash_point("begin");
  manifest_.store_layout = size.is_spilled ? store_layout_ : Digest{};
  const Saving saving = folder_.begin(size);
  progress_->begin(saving);
  return saving;
}

void CommitProtocol::seal(bool is_copy_whole) {
  folder_.seal(is_copy_whole, store_, manifest_.progress.checkpoint + 1);
}

void CommitProtocol::commit(const Checkpoint& checkpoint) try {
  KEYFOLD_ASSERT(is_begun_, "a checkpoint is committed once");
  crash_point("entries-written");
  update_manifest(checkpoint, progress_->flush());
  folder_.check_in_place();
  crash_point("output-flushed");
  folder_.add_manifest(manifest_);
  crash_point("state-synced");
  folder_.check_in_place();
  progress_->commit(manifest_.progress);
  crash_point("committed");
  ++commit_count_;
  is_begun_ = false;
  folder_.note_committed();
} catch (const std::system_error& error) {
  if (error.code() == std::errc::no_such_file_or_directory) folder_.check_in_place();
  throw;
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
  for (std::size_t view = 0; view < delivered.size(); ++view)
    advance_ends(manifest_.topics[view].ends, delivered[view]);
}

// For crash tests: KEYFOLD_CRASH_AT=POINT:N kills the process at that point of its Nth checkpoint.
void CommitProtocol::crash_point(std::string_view point) const {
  static const char* const wanted = std::getenv("KEYFOLD_CRASH_AT");  // NOLINT(concurrency-mt-unsafe): nothing sets any
  if (wanted != nullptr && fmt::format("{}:{}", point, commit_count_ + 1) == wanted) std::raise(SIGKILL);
}

}  // namespace keyfold
