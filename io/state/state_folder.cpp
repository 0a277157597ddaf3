#include "io/state/state_folder.h"

#include <fmt/core.h>

#include <charconv>
#include <map>

#include "io/errors.h"

namespace keyfold {
namespace {

constexpr std::string_view kPrefix = "state-";
constexpr const char* kTemporaryName = "state.tmp";
constexpr const char* kCommittedName = "committed";  // Empty; made after the first commit.
constexpr const char* kInvalidName = "invalid";      // Says why.
constexpr std::uint64_t kLastCheckpoint = ~std::uint64_t{0};

// By first checkpoint.
std::map<std::uint64_t, std::string> list_state_files(const Storage& storage) {
  std::map<std::uint64_t, std::string> files;
  for (const std::string& name : storage.list()) {
    if (!name.starts_with(kPrefix)) continue;
    std::uint64_t first = 0;
    const char* end = std::from_chars(name.data() + kPrefix.size(), name.data() + name.size(), first).ptr;
    if (first > 0 && std::string_view(end) == ".log") files[first] = name;
  }
  return files;
}

// A file gets its name only once its first checkpoint is on disk.
SavedCheckpoint require_checkpoint(const Storage& storage, const std::string& file, std::uint64_t number) {
  std::optional<SavedCheckpoint> found = find_checkpoint(storage, file, number);
  if (!found) throw RefusedState(fmt::format("the state in {} is damaged", storage.path_of(file)));
  return std::move(*found);
}

}  // namespace

std::optional<SavedCheckpoint> find_latest_checkpoint(const Storage& storage) {
  const auto files = list_state_files(storage);
  if (files.empty()) return std::nullopt;
  return require_checkpoint(storage, files.rbegin()->second, kLastCheckpoint);
}

std::optional<SavedCheckpoint> StateFolder::recover(const std::optional<ProgressRecord>& progress) const {
  const auto files = list_state_files(storage_);
  if (files.empty()) return std::nullopt;
  const std::string path = storage_.path();
  if (storage_.exists(kInvalidName))
    throw RefusedState(fmt::format("the state in {} no longer holds: {}", path, storage_.read(kInvalidName)->bytes()));
  const auto after = files.upper_bound(progress ? progress->checkpoint : kLastCheckpoint);
  const std::string& file = (after == files.begin() ? after : std::prev(after))->second;
  SavedCheckpoint found = require_checkpoint(storage_, file, progress ? progress->checkpoint : kLastCheckpoint);
  const ProgressRecord& ours = found.manifest.progress;

  if (progress && ours.lineage == progress->lineage) {
    if (ours.checkpoint == progress->checkpoint) return found;
    if (ours.checkpoint > progress->checkpoint) {
      throw RefusedState(fmt::format("the state in {} is newer than the progress record, which has lost checkpoint {}",
                                     path, ours.checkpoint));
    }
    throw RefusedState(
        fmt::format("the state in {} is {}: it reaches checkpoint {}, and {} was committed", path,
                    found.end < storage_.read(file)->bytes().size() ? "damaged" : "older than the progress record",
                    ours.checkpoint, progress->checkpoint),
        "Restore the latest folder");
  }
  // The first checkpoint of a run that died before committing it.
  if (ours.checkpoint == 1 && !storage_.exists(kCommittedName)) return std::nullopt;
  throw RefusedState(
      progress ? fmt::format(
                     "the state in {} is older than the progress record, which comes from a run with other state", path)
               : fmt::format("the state in {}, of the pipeline named {}, has no progress record here", path,
                             found.manifest.name),
      "Check --state-dir, --name and --brokers");
}

// A killed run may have left names unsynced. What was read must not go in a power cut, and what is discarded here must
// not come back, where it would be taken for a later checkpoint of the same number.
void StateFolder::continue_from(const std::optional<SavedCheckpoint>& checkpoint) {
  storage_.sync_names();
  file_name_ = checkpoint ? checkpoint->file : "";
  remove_files_except(file_name_);
  if (!checkpoint) {
    storage_.remove(kCommittedName);
    storage_.remove(kInvalidName);
  }
  storage_.sync_names();
  writer_ = checkpoint ? std::make_unique<StateFileWriter>(storage_, file_name_, checkpoint->end) : nullptr;
  // A file has one format, so the next checkpoint begins another.
  if (checkpoint && checkpoint->format != kStateFormatVersion) writer_.reset();
}

void StateFolder::check_in_place() const {
  if (storage_.is_in_place() && (file_name_.empty() || storage_.exists(file_name_))) return;
  throw RefusedState(fmt::format("the state in {} was deleted or moved during the run", storage_.path()),
                     "Put it back");
}

void StateFolder::invalidate(std::string_view cause) {
  const std::unique_ptr<Storage::Writer> file = storage_.write(kInvalidName, 0);
  file->append(cause);
  file->sync();
  storage_.sync_names();
}

// During compaction the folder holds the old file and the new, so the old may reach under twice the new.
bool StateFolder::begin(std::uint64_t live_bytes) {
  const std::uint64_t last_growth = writer_ ? writer_->size() - std::min(writer_->size(), size_before_) : 0;
  const std::uint64_t limit = ((live_bytes + manifest_bytes_) * 7 / 4) + slack_bytes_;
  is_new_file_ = !writer_ || writer_->size() + (is_new_file_ ? 0 : last_growth) > limit;
  if (is_new_file_) writer_ = std::make_unique<StateFileWriter>(storage_, kTemporaryName, 0);
  size_before_ = writer_->size();
  return is_new_file_;
}

void StateFolder::add_manifest(const Manifest& manifest) {
  manifest_bytes_ = 0;
  for (const Manifest::SourceEntry& source : manifest.sources) manifest_bytes_ += source.position.bytes.size();
  writer_->add_manifest(manifest);
  if (!is_new_file_) return;
  file_name_ = fmt::format("{}{}.log", kPrefix, manifest.progress.checkpoint);
  writer_->rename(file_name_);
}

void StateFolder::note_committed() {
  if (!is_new_file_) return;
  std::ignore = storage_.write(kCommittedName, 0);
  remove_files_except(file_name_);
}

void StateFolder::remove_files_except(const std::string& kept) {
  storage_.remove(kTemporaryName);
  for (const auto& [first, name] : list_state_files(storage_)) {
    if (name != kept) storage_.remove(name);
  }
}

}  // namespace keyfold
