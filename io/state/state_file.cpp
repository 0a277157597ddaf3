#include "io/state/state_file.h"

#include <fmt/core.h>

#include <algorithm>

#include "engine/core/wire.h"
#include "io/errors.h"

namespace keyfold {
namespace {

constexpr std::string_view kMagic = "keyfold-state";
constexpr std::size_t kFileHeaderBytes = kMagic.size() + sizeof kStateFormatVersion;
constexpr std::size_t kFrameHeaderBytes = 17;
constexpr char kBlock = 'B';
constexpr char kManifest = 'M';  // The size of what it shares with the one before, then the rest.

template <class Number>
std::string_view bytes_of(const Number& number) {
  return {reinterpret_cast<const char*>(&number), sizeof number};
}

template <class Number>
Number number_at(std::string_view bytes, std::size_t offset) {
  Number number = 0;
  bytes.copy(reinterpret_cast<char*>(&number), sizeof number, offset);
  return number;
}

// It depends on the format, so that a damaged version number does not pass for an older one.
std::uint64_t checksum_of(std::string_view frame, std::uint32_t format) {
  return hash_of(frame.substr(8)) + format - 1;
}

// `visit(format, kind, payload, end)` returns whether to go on. It stops at the first frame that is not whole and
// valid.
template <class Visit>
void for_each_frame(const Storage& storage, const std::string& name, std::size_t start, Visit visit) {
  const std::unique_ptr<Storage::Reader> file = storage.read(name);
  const std::string_view bytes = file->bytes();
  const std::size_t size = bytes.size();
  if (size < kFileHeaderBytes || !bytes.starts_with(kMagic)) return;
  const auto version = number_at<std::uint32_t>(bytes, kMagic.size());
  if (version == 0 || version > kStateFormatVersion) {
    throw RefusedState(fmt::format("{} has state format {}, and this keyfold reads up to format {}: it is from a later "
                                   "keyfold, or damaged",
                                   storage.path_of(name), version, kStateFormatVersion),
                       "Upgrade keyfold");
  }
  for (std::size_t begin = std::max(start, kFileHeaderBytes); begin + kFrameHeaderBytes <= size;) {
    const auto payload_size = number_at<std::uint64_t>(bytes, begin + 8);
    if (payload_size > size - begin - kFrameHeaderBytes) return;
    const std::string_view frame = bytes.substr(begin, kFrameHeaderBytes + payload_size);
    if (checksum_of(frame, version) != number_at<std::uint64_t>(frame, 0)) return;
    if (!visit(version, frame[kFrameHeaderBytes - 1], frame.substr(kFrameHeaderBytes), begin + frame.size())) return;
    file->release(begin, begin + frame.size());
    begin += frame.size();
  }
}

}  // namespace

std::string store_name_of(const std::string& file) {
  const std::size_t dash = file.find('-');
  return file.empty() ? "" : "store" + file.substr(dash, file.find('.') - dash);
}

std::optional<SavedCheckpoint> find_checkpoint(const Storage& storage, const std::string& file, std::uint64_t number) {
  std::optional<SavedCheckpoint> found;
  std::string manifest;
  for_each_frame(storage, file, 0, [&](std::uint32_t format, char kind, std::string_view payload, std::size_t end) {
    if (kind != kManifest) return true;
    WireReader in(payload);
    manifest.resize(in.number());
    manifest += in.bytes();
    found = {decode_manifest(manifest, format), file, end, format};
    return found->manifest.progress.checkpoint != number;
  });
  return found;
}

void read_blocks(const Storage& storage, const SavedCheckpoint& checkpoint, const OnBlock& on_block) {
  std::size_t reached = checkpoint.loaded_end;
  if (reached == checkpoint.end) return;
  for_each_frame(storage, checkpoint.file, reached,
                 [&](std::uint32_t /*format*/, char kind, std::string_view payload, std::size_t end) {
                   if (kind == kBlock) on_block(payload);
                   reached = end;
                   return end < checkpoint.end;
                 });
  if (reached != checkpoint.end)
    throw RefusedState(fmt::format("{} changed while it was being read", storage.path_of(checkpoint.file)));
}

StateFileWriter::StateFileWriter(Storage& storage, std::string name, std::uint64_t size)
    : storage_(storage), name_(std::move(name)), file_(storage.write(name_, size)), size_(size) {
  if (size > 0) return;
  file_->append(std::string(kMagic).append(bytes_of(kStateFormatVersion)));
  size_ = kFileHeaderBytes;
}

void StateFileWriter::add_block(std::string_view block) {
  add_frame(kBlock, block);
  // That may wait for the disk, so a small checkpoint leaves it to its commit.
  unsynced_bytes_ += block.size();
  if (unsynced_bytes_ >= (std::uint64_t{16} << 20)) file_->start_sync();
}

void StateFileWriter::add_manifest(const Manifest& manifest) {
  std::string encoded = encode_manifest(manifest);
  const auto shared = static_cast<std::size_t>(std::ranges::mismatch(encoded, last_manifest_).in1 - encoded.begin());
  ByteBuffer payload;
  put_number(payload, shared);
  put_bytes(payload, std::string_view(encoded).substr(shared));
  add_frame(kManifest, payload.view());
  sync();
  last_manifest_ = std::move(encoded);
}

void StateFileWriter::sync() {
  file_->sync();
  unsynced_bytes_ = 0;
}

void StateFileWriter::rename(std::string name) {
  storage_.rename(name_, name);
  storage_.sync_names();
  name_ = std::move(name);
  file_ = storage_.write(name_, size_);  // So that errors have the new name.
}

void StateFileWriter::add_frame(char kind, std::string_view payload) {
  std::string frame(8, '\0');
  frame.append(bytes_of(std::uint64_t{payload.size()})).append(1, kind).append(payload);
  frame.replace(0, 8, bytes_of(checksum_of(frame, kStateFormatVersion)));
  const std::lock_guard lock(mutex_);
  file_->append(frame);
  size_ += frame.size();
}

}  // namespace keyfold
