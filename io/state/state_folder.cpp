#include "io/state/state_folder.h"

#include <fmt/core.h>

#include <charconv>
#include <map>

#include "io/errors.h"

namespace keyfold {
namespace {

constexpr std::string_view kPrefix = "state-";
constexpr const char* kCommittedName = "committed";  // Empty; made after the first commit.
constexpr const char* kInvalidName = "invalid";      // Says why.
constexpr std::uint64_t kLastCheckpoint = ~std::uint64_t{0};

std::string file_name_of(std::uint64_t first) { return fmt::format("{}{}.log", kPrefix, first); }

// 0 if it is no state file.
std::uint64_t first_checkpoint_in(std::string_view name) {
  if (!name.starts_with(kPrefix)) return 0;
  std::uint64_t first = 0;
  const char* end = std::from_chars(name.data() + kPrefix.size(), name.data() + name.size(), first).ptr;
  return name.substr(end - name.data()) == ".log" ? first : 0;
}

// By first checkpoint.
std::map<std::uint64_t, std::string> list_state_files(const Storage& storage) {
  std::map<std::uint64_t, std::string> files;
  for (const std::string& name : storage.list()) {
    if (const std::uint64_t first = first_checkpoint_in(name); first > 0) files[first] = name;
  }
  return files;
}

// One that is being made ends in .tmp.
bool is_store_name(std::string_view name) {
  constexpr std::string_view kStorePrefix = "store-";
  if (name.ends_with(".tmp")) name.remove_suffix(4);
  return name.starts_with(kStorePrefix) &&
         name.find_first_not_of("0123456789", kStorePrefix.size()) == std::string_view::npos;
}

// A file gets its name only once its first checkpoint is on disk.
SavedCheckpoint require_checkpoint(const Storage& storage, const std::string& file, std::uint64_t number) {
  std::optional<SavedCheckpoint> found = find_checkpoint(storage, file, number);
  if (!found) throw RefusedState(fmt::format("the state in {} is damaged", storage.path_of(file)));
  return std::move(*found);
}

}  // namespace

std::string latest_state_file(const Storage& storage) {
  const auto files = list_state_files(storage);
  return files.empty() ? "" : files.rbegin()->second;
}

bool is_state_name(std::string_view name) {
  return name == kTemporaryName || is_store_name(name) || first_checkpoint_in(name) > 0;
}

std::optional<SavedCheckpoint> find_latest_checkpoint(const Storage& storage) {
  const std::string file = latest_state_file(storage);
  if (file.empty()) return std::nullopt;
  return require_checkpoint(storage, file, kLastCheckpoint);
}

std::optional<SavedCheckpoint> find_committed_checkpoint(const Storage& storage,
                                                         const std::optional<ProgressRecord>& progress) {
  const auto files = list_state_files(storage);
  if (files.empty()) return std::nullopt;
  const std::string path = storage.path();
  if (storage.exists(kInvalidName))
    throw RefusedState(fmt::format("the state in {} no longer holds: {}", path, storage.read(kInvalidName)->bytes()));
  const auto after = files.upper_bound(progress ? progress->checkpoint : kLastCheckpoint);
  const std::string& file = (after == files.begin() ? after : std::prev(after))->second;
  SavedCheckpoint found = require_checkpoint(storage, file, progress ? progress->checkpoint : kLastCheckpoint);
  const ProgressRecord& ours = found.manifest.progress;

  if (progress && ours.lineage == progress->lineage) {
    if (ours.checkpoint == progress->checkpoint) return found;
    if (ours.checkpoint > progress->checkpoint) {
      throw RefusedState(fmt::format("the state in {} is newer than the progress record, which has lost checkpoint {}",
                                     path, ours.checkpoint));
    }
    throw RefusedState(
        fmt::format("the state in {} is {}: it reaches checkpoint {}, and {} was committed", path,
                    found.end < storage.read(file)->bytes().size() ? "damaged" : "older than the progress record",
                    ours.checkpoint, progress->checkpoint),
        "Restore the latest folder");
  }
  // The first checkpoint of a run that died before committing it.
  if (ours.checkpoint == 1 && !storage.exists(kCommittedName)) return std::nullopt;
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
  if (checkpoint && checkpoint->format != kStateFormatVersion) begin_another_file();  // A file has one format.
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
Saving StateFolder::choose(const StateSize& size) const {
  if (size.is_spilled) {
    // A start applies the file to the store before it serves.
    return !writer_ || size.needs_snapshot || writer_->size() > 512 * slack_bytes_ ? Saving::kSnapshot
                                                                                   : Saving::kChanges;
  }
  if (!writer_) return Saving::kEverything;
  const std::uint64_t last_growth = is_new_file_ ? 0 : writer_->size() - std::min(writer_->size(), size_before_);
  const std::uint64_t limit = ((size.live_bytes + manifest_bytes_) * 7 / 4) + slack_bytes_;
  if (!next_writer_ && writer_->size() + last_growth <= limit) return Saving::kChanges;
  if (size.may_pause || size.live_bytes < 32 * slack_bytes_) return Saving::kEverything;
  return next_writer_ ? Saving::kContinueCopy : Saving::kBeginCopy;
}

Saving StateFolder::begin(const StateSize& size) {
  saving_ = choose(size);
  if (saving_ == Saving::kEverything || saving_ == Saving::kSnapshot) writer_.reset();
  if (saving_ != Saving::kChanges && saving_ != Saving::kContinueCopy)
    next_writer_ = std::make_unique<StateFileWriter>(storage_, kTemporaryName, 0);
  size_before_ = writer_ ? writer_->size() : 0;
  return saving_;
}

void StateFolder::add_block(std::string_view block) {
  if (writer_) writer_->add_block(block);
  if (next_writer_) next_writer_->add_block(block);
}

void StateFolder::seal(bool is_copy_whole, WorkingStore& store, std::uint64_t number) {
  is_new_file_ = next_writer_ && is_copy_whole;
  if (saving_ == Saving::kSnapshot) store.keep_as(store_name_of(file_name_of(number)));
}

void StateFolder::add_manifest(const Manifest& manifest) {
  manifest_bytes_ = manifest.summary.size();
  for (const Manifest::SourceEntry& source : manifest.sources) manifest_bytes_ += source.position.bytes.size();
  if (is_new_file_) writer_ = std::move(next_writer_);
  if (next_writer_) next_writer_->sync();
  writer_->add_manifest(manifest);
  if (!is_new_file_) return;
  file_name_ = file_name_of(manifest.progress.checkpoint);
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
  for (const std::string& name : storage_.list()) {
    if (is_store_name(name) && name != store_name_of(kept)) storage_.remove(name);
  }
}

}  // namespace keyfold
