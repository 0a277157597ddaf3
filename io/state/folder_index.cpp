#include "io/state/folder_index.h"

#include <algorithm>

#include "engine/core/wire.h"
#include "io/errors.h"
#include "io/state/state_folder.h"

namespace keyfold {
namespace {

constexpr std::uint64_t kIndexLayout = 1;

void put_files(ByteBuffer& out, const std::vector<MirroredFile>& files) {
  put_number(out, files.size());
  for (const MirroredFile& file : files) {
    put_bytes(out, file.name);
    for (const std::uint64_t number : {file.id, file.size_bytes, file.piece_count, file.fingerprint})
      put_number(out, number);
  }
}

std::vector<MirroredFile> read_files(WireReader& in) {
  std::vector<MirroredFile> files;
  for (std::uint64_t left = in.number(); left > 0; --left)
    files.push_back({std::string(in.bytes()), in.number(), in.number(), in.number(), in.number()});
  return files;
}

// Names come from a topic, and must not lead out of the folder.
bool is_safe_name(std::string_view name) {
  const std::size_t slash = std::min(name.find('/'), name.size());
  const std::string_view rest = name.substr(std::min(slash + 1, name.size()));
  return is_state_name(name.substr(0, slash)) && rest.find('/') == std::string_view::npos && !rest.starts_with('.');
}

}  // namespace

std::uint64_t fingerprint_of(std::string_view bytes) {
  constexpr std::size_t kTailBytes = 4096;
  return hash_of(bytes.substr(bytes.size() - std::min(bytes.size(), kTailBytes)));
}

std::string encode_index(const FolderIndex& index) {
  ByteBuffer out;
  put_number(out, kIndexLayout);
  put_bytes(out, index.lineage);
  put_number(out, index.checkpoint);
  put_files(out, index.files);
  put_files(out, index.garbage);
  return std::string(out.view());
}

FolderIndex decode_index(std::string_view bytes) {
  WireReader in(bytes);
  if (!in.empty() && in.number() == kIndexLayout) {
    FolderIndex index{std::string(in.bytes()), in.number(), read_files(in), read_files(in)};
    if (!index.files.empty() && std::ranges::all_of(index.files, is_safe_name, &MirroredFile::name)) return index;
  }
  throw RefusedState("the state topic's index is from a later keyfold, or damaged", "Upgrade keyfold");
}

void save_cached_index(Storage& storage, const CachedIndex& cached) {
  ByteBuffer fields;
  put_number(fields, cached.offset);
  fields.append(encode_index(cached.index));
  ByteBuffer out;
  put_number(out, hash_of(fields.view()));
  out.append(fields.view());
  storage.write(kCachedIndexName, 0)->append(out.view());
}

std::optional<CachedIndex> load_cached_index(const Storage& storage) {
  constexpr std::size_t kLeastBytes = 16;
  if (!storage.exists(kCachedIndexName)) return std::nullopt;
  const std::unique_ptr<Storage::Reader> saved = storage.read(kCachedIndexName);
  WireReader in(saved->bytes());
  if (in.rest().size() < kLeastBytes) return std::nullopt;
  if (const std::uint64_t checksum = in.number(); checksum != hash_of(in.rest())) return std::nullopt;
  const auto offset = static_cast<std::int64_t>(in.number());
  CachedIndex cached{decode_index(in.rest()), offset};
  const auto is_there = [&storage](const MirroredFile& file) {
    if (!storage.exists(file.name)) return false;
    const std::unique_ptr<Storage::Reader> reader = storage.read(file.name);
    return reader->bytes().size() >= file.size_bytes &&
           fingerprint_of(reader->bytes().substr(0, file.size_bytes)) == file.fingerprint;
  };
  return std::ranges::all_of(cached.index.files, is_there) ? std::optional(std::move(cached)) : std::nullopt;
}

void forget_cached_index(Storage& storage) { storage.remove(kCachedIndexName); }

}  // namespace keyfold
