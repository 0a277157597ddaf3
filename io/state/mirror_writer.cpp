#include "io/state/mirror_writer.h"

#include <fmt/core.h>

#include <algorithm>

#include "engine/core/wire.h"
#include "io/state/state_folder.h"

namespace keyfold {
namespace {

std::string piece_key(std::uint64_t id, std::uint64_t number) { return fmt::format("{:016x}/{}", id, number); }

std::string_view base_name(std::string_view name) { return name.substr(name.find('/') + 1); }

}  // namespace

void MirrorWriter::commit(const ProgressRecord& record) {
  const auto discard_rest = [this] {
    for (const MirroredFile& file : index_.files) index_.garbage.push_back({"", file.id, 0, file.piece_count});
    index_.files.clear();
  };
  if (index_.lineage != record.lineage) discard_rest();
  sent_count_ = 0;
  const std::string log = latest_state_file(storage_);
  std::vector<MirroredFile> files{send_log(log)};
  if (storage_.exists(kTemporaryName)) files.push_back(send_log(kTemporaryName));
  if (storage_.exists(store_name_of(log))) send_store(store_name_of(log), files);
  discard_rest();
  log_->keep_rest_together();
  send_tombstones();
  index_ = {record.lineage, record.checkpoint, std::move(files), std::move(index_.garbage)};
  log_->put(kIndexKey, encode_index(index_));
  progress_->commit(record);
  save_cached_index(storage_, {index_, log_->last_offset()});
}

template <class IsIt>
MirroredFile MirrorWriter::take_or_begin(const std::string& name, IsIt is_it) {
  const auto found = std::ranges::find_if(index_.files, is_it);
  if (found == index_.files.end()) return {name, hash_of(random_id())};
  MirroredFile file = std::move(*found);
  index_.files.erase(found);
  file.name = name;
  return file;
}

// A copy that was sent a part at a time becomes the next state file.
MirroredFile MirrorWriter::send_log(const std::string& name) {
  MirroredFile file = take_or_begin(name, [&](const MirroredFile& known) {
    return known.name == kTemporaryName ? is_copy_continued_ : known.name == name;
  });
  send_rest(file, *storage_.read(name));
  return file;
}

// Two kept stores share most of their tables, which never change. A table's end says which session made it.
void MirrorWriter::send_store(const std::string& name, std::vector<MirroredFile>& files) {
  const auto is_in_it = [&name](const MirroredFile& file) {
    return file.name == name || file.name.starts_with(name + '/');
  };
  if (std::ranges::any_of(index_.files, is_in_it)) {
    std::ranges::copy_if(index_.files, std::back_inserter(files), is_in_it);
    std::erase_if(index_.files, is_in_it);
    return;
  }
  for (const std::string& each : storage_.list_store(name)) {
    const std::unique_ptr<Storage::Reader> reader = storage_.read(each);
    files.push_back(take_or_begin(each, [&](const MirroredFile& known) {
      return each.ends_with(".sst") && base_name(known.name) == base_name(each) &&
             known.size_bytes == reader->bytes().size() && known.fingerprint == fingerprint_of(reader->bytes());
    }));
    send_rest(files.back(), *reader);
  }
}

void MirrorWriter::send_rest(MirroredFile& file, const Storage::Reader& reader) {
  const std::string_view bytes = reader.bytes();
  for (ByteBuffer value; file.size_bytes < bytes.size(); value.clear(), ++sent_count_) {
    const std::string_view piece = bytes.substr(file.size_bytes, log_->piece_bytes());
    put_number(value, file.id);
    put_number(value, file.size_bytes);
    value.append(piece);
    log_->put(piece_key(file.id, file.piece_count++), value.view());
    reader.release(file.size_bytes, file.size_bytes + piece.size());
    file.size_bytes += piece.size();
  }
  file.fingerprint = fingerprint_of(bytes);
}

// A state file of small commits has millions of pieces, which must not hold up one commit.
void MirrorWriter::send_tombstones() {
  constexpr std::uint64_t kLeastCount = 2000;
  std::vector<MirroredFile>& garbage = index_.garbage;
  for (std::uint64_t left = kLeastCount + sent_count_; !garbage.empty(); garbage.pop_back()) {
    for (MirroredFile& file = garbage.back(); file.piece_count > 0; --left) {
      if (left == 0) return;
      log_->put(piece_key(file.id, --file.piece_count), {});
    }
  }
}

}  // namespace keyfold
