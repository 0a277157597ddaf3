#include "io/state/mirror_reader.h"

#include <fmt/core.h>

#include <algorithm>
#include <set>

#include "engine/core/wire.h"
#include "io/state/state_folder.h"

namespace keyfold {
namespace {

constexpr std::string_view kIncomingPrefix = "incoming-";

std::string incoming_name(std::uint64_t id) { return fmt::format("{}{:016x}", kIncomingPrefix, id); }

void remove_incoming(Storage& storage) {
  for (const std::string& name : storage.list()) {
    if (name.starts_with(kIncomingPrefix)) storage.remove(name);
  }
}

}  // namespace

MirrorReader::MirrorReader(Storage& storage) : storage_(storage), cached_(load_cached_index(storage)) {
  remove_incoming(storage);
  if (!cached_) return;
  for (const MirroredFile& file : cached_->index.files) files_[file.id] = {file.name, file.size_bytes};
}

void MirrorReader::start_over() {
  writer_.reset();
  cached_.reset();
  files_.clear();
  is_current_ = false;
  remove_incoming(storage_);
  // It would pass for true again once files of its names were back, before they were synced.
  forget_cached_index(storage_);
  storage_.sync_names();
}

void MirrorReader::take(std::string_view key, std::string_view value, std::int64_t offset) {
  if (value.empty()) return;
  if (key != kIndexKey) return add_piece(value);
  FolderIndex index = decode_index(value);
  const bool is_whole = std::ranges::all_of(index.files, [this](const MirroredFile& file) {
    const auto found = files_.find(file.id);
    return file.size_bytes == 0 || (found != files_.end() && found->second.size_bytes >= file.size_bytes);
  });
  if (is_whole) {
    install(index);
    cached_ = {std::move(index), offset};
    is_saved_ = false;
  }
  is_current_ = is_whole;
}

// A piece comes again if its sender was committed ahead of its index, and then died.
void MirrorReader::add_piece(std::string_view value) {
  WireReader in(value);
  const std::uint64_t id = in.number();
  const std::uint64_t place = in.number();
  if (place == 0) files_.try_emplace(id, File{incoming_name(id)});
  const auto found = files_.find(id);
  if (found == files_.end() || place > found->second.size_bytes) return;
  File& file = found->second;
  if (!writer_ || written_id_ != id || place != file.size_bytes) writer_ = storage_.write(file.name, place);
  written_id_ = id;
  writer_->append(in.rest());
  file = {file.name, place + in.rest().size(), false};
}

void MirrorReader::install(const FolderIndex& index) {
  const auto is_in_place = [this](const MirroredFile& file) {
    const auto found = files_.find(file.id);
    return found != files_.end() && found->second.name == file.name;
  };
  if (!is_current_ || files_.size() != index.files.size() || !std::ranges::all_of(index.files, is_in_place))
    move_files(index);
}

// An earlier owner of this folder may have left files of the same names that it never committed.
void MirrorReader::move_files(const FolderIndex& index) {
  writer_.reset();
  std::map<std::uint64_t, File> kept;
  std::set<std::string> kept_names;
  for (const MirroredFile& wanted : index.files) {
    const auto found = files_.find(wanted.id);
    File& file = kept[wanted.id] = found != files_.end() ? found->second : File{incoming_name(wanted.id)};
    // That also cuts off what follows the checkpoint.
    std::ignore = storage_.write(file.name, file.size_bytes = wanted.size_bytes);
    if (file.name != wanted.name) rename(file, incoming_name(wanted.id));
    kept_names.insert(file.name.substr(0, file.name.find('/')));
  }
  files_ = std::move(kept);
  for (const std::string& name : storage_.list()) {
    if ((is_state_name(name) || name.starts_with(kIncomingPrefix)) && !kept_names.contains(name)) storage_.remove(name);
  }
  for (const MirroredFile& wanted : index.files) rename(files_[wanted.id], wanted.name);
}

void MirrorReader::rename(File& file, const std::string& name) {
  if (file.name != name) storage_.rename(std::exchange(file.name, name), name);
}

void MirrorReader::save() {
  if (is_saved_ || !cached_) return;
  for (const MirroredFile& listed : cached_->index.files) {
    File& file = files_.at(listed.id);
    if (!std::exchange(file.is_synced, true)) storage_.write(file.name, file.size_bytes)->sync();
  }
  save_cached_index(storage_, *cached_);
  is_saved_ = true;
}

}  // namespace keyfold
