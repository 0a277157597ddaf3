#include "io/state/manifest.h"

#include <algorithm>

#include "engine/core/wire.h"

namespace keyfold {
namespace {

constexpr unsigned kIsIncomplete = 1;
constexpr unsigned kHasRecordTypes = 2;
constexpr unsigned kHasStore = 4;

void put_numbers(ByteBuffer& out, const std::set<std::uint32_t>& numbers) {
  put_number(out, numbers.size());
  for (const std::uint32_t number : numbers) put_number(out, number);
}

std::set<std::uint32_t> read_numbers(WireReader& in) {
  std::set<std::uint32_t> numbers;
  for (std::uint64_t left = in.number(); left > 0; --left) numbers.insert(static_cast<std::uint32_t>(in.number()));
  return numbers;
}

}  // namespace

// The summary and positions come first, and their sizes last, since the log stores only what follows the part
// that is the same as in the manifest before. A long list of finished files is then written once.
std::string encode_manifest(const Manifest& manifest) {
  ByteBuffer positions;
  ByteBuffer out;
  positions.append(manifest.summary);
  put_number(out, manifest.summary.size());
  put_number(out, manifest.sources.size());
  for (const Manifest::SourceEntry& source : manifest.sources) {
    positions.append(source.position.bytes);
    put_bytes(out, source.name);
    put_number(out, source.position.bytes.size());
    put_bytes(out, source.position.description);
  }
  put_bytes(out, manifest.progress.lineage);
  put_number(out, manifest.progress.checkpoint);
  put_bytes(out, manifest.name);
  put_digest(out, manifest.definition);
  const Timeline& timeline = manifest.timeline;
  put_number(out, timeline.closed_step);
  for (const bool flag : {timeline.is_window_open, timeline.is_adopting, timeline.prunes, timeline.has_skipped})
    put_flag(out, flag);
  for (const SourceMemory& memory : timeline.sources) {
    put_flag(out, memory.has_steps);
    put_flag(out, memory.marks_transactions);
    put_number(out, memory.origins.size());
    for (const std::string& origin : memory.origins) put_bytes(out, origin);
    put_numbers(out, memory.fed_tables);
    put_number(out, memory.ignored_tables.size());
    for (const std::string& name : memory.ignored_tables) put_bytes(out, name);
  }
  put_number(out, manifest.tables.size());
  for (const Manifest::TableEntry& table : manifest.tables) {
    put_bytes(out, table.name);
    put_number(out, table.keys);
    put_number(out, table.bytes);
  }
  put_number(out, manifest.topics.size());
  for (const TopicMark& topic : manifest.topics) {
    put_bytes(out, topic.name);
    put_number(out, topic.ends.size());
    for (const PartitionEnd& end : topic.ends) {
      put_number(out, end.offset);
      put_number(out, end.hash);
      put_flag(out, end.is_value);
    }
    put_bytes(out, topic.id);
  }
  put_number(out, (manifest.is_incomplete ? kIsIncomplete : 0) | (manifest.record_types.empty() ? 0 : kHasRecordTypes) |
                      (manifest.store_layout == Digest{} ? 0 : kHasStore));
  if (!manifest.record_types.empty()) put_bytes(out, manifest.record_types);
  if (manifest.store_layout != Digest{}) put_digest(out, manifest.store_layout);
  put_numbers(out, timeline.withheld_views);
  put_numbers(out, timeline.loading_tables);
  const std::uint64_t positions_size = positions.size();
  positions.append(out.view());
  positions.append({reinterpret_cast<const char*>(&positions_size), sizeof positions_size});
  return std::string(positions.view());
}

Manifest decode_manifest(std::string_view bytes, std::uint32_t format) {
  std::uint64_t positions_size = 0;
  WireReader(bytes.substr(bytes.size() - std::min(bytes.size(), sizeof positions_size)))
      .raw(sizeof positions_size)
      .copy(reinterpret_cast<char*>(&positions_size), sizeof positions_size);
  WireReader in(bytes);
  WireReader positions(in.raw(positions_size));
  Manifest manifest;
  if (format >= 2) manifest.summary = positions.raw(in.number());
  for (std::uint64_t left = in.number(); left > 0; --left) {
    manifest.sources.push_back(
        {std::string(in.bytes()), {std::string(positions.raw(in.number())), std::string(in.bytes())}});
  }
  manifest.progress = {std::string(in.bytes()), in.number()};
  manifest.name = in.bytes();
  manifest.definition = in.digest();
  manifest.timeline = {in.number(), in.flag(), in.flag(), in.flag(), in.flag()};
  while (manifest.timeline.sources.size() < manifest.sources.size()) {
    SourceMemory& memory = manifest.timeline.sources.emplace_back(SourceMemory{in.flag(), in.flag(), {}});
    for (std::uint64_t left = in.number(); left > 0; --left) memory.origins.emplace_back(in.bytes());
    if (format < 2) continue;
    memory.fed_tables = read_numbers(in);
    for (std::uint64_t left = in.number(); left > 0; --left) memory.ignored_tables.emplace(in.bytes());
  }
  for (std::uint64_t left = in.number(); left > 0; --left)
    manifest.tables.push_back({std::string(in.bytes()), in.number(), in.number()});
  for (std::uint64_t left = in.number(); left > 0; --left) {
    TopicMark& topic = manifest.topics.emplace_back(TopicMark{std::string(in.bytes()), {}});
    for (std::uint64_t partitions = in.number(); partitions > 0; --partitions)
      topic.ends.push_back({in.number(), format >= 2 ? in.number() : 0, format >= 2 && in.flag()});
    if (format >= 2) topic.id = in.bytes();
  }
  if (format < 2) return manifest;
  const std::uint64_t flags = in.number();
  manifest.is_incomplete = (flags & kIsIncomplete) != 0;
  if ((flags & kHasRecordTypes) != 0) manifest.record_types = in.bytes();
  if ((flags & kHasStore) != 0) manifest.store_layout = in.digest();
  manifest.timeline.withheld_views = read_numbers(in);
  manifest.timeline.loading_tables = read_numbers(in);
  return manifest;
}

}  // namespace keyfold
