#include "engine/steps/replay_filter.h"

namespace keyfold {

bool ReplayFilter::admit(const LoggedChange& change) {
  Versions& versions = versions_of(change.table);
  const bool is_truncate = change.kind == LoggedChange::Kind::kTruncate;
  const Digest row = is_truncate ? Digest() : change.row;
  Arena::Ref ref = versions.find(key_of(change.table, row));
  // A snapshot's position says nothing of the transactions that were open during it.
  if (change.kind == LoggedChange::Kind::kSnapshot) {
    if (ref != Arena::kNone) versions.erase(ref);
    return true;
  }

  const Arena::Ref known = ref != Arena::kNone || is_truncate ? ref : versions.find(key_of(change.table, {}));
  if (known != Arena::kNone) {
    const Version& last = versions.entry(known);
    if (change.position.is_before(last.position) ||
        (change.position.place == last.position.place && change.content == last.content))
      return false;
  }
  if (is_truncate) versions.erase_all();  // Changes that overtook it come again, and must then apply.
  if (is_truncate || ref == Arena::kNone) {
    const std::string_view key = key_of(change.table, row);
    ref = versions.find_or_insert(key, hash_of(key));
  }
  Version& version = versions.entry(ref);
  version.position = {change.position.place, std::max(change.position.time_ms, version.position.time_ms)};
  version.content = change.content;
  versions.mark_dirty(ref);
  return true;
}

void ReplayFilter::prefetch(std::span<const LoggedChange> changes) {
  std::vector<std::uint64_t> hashes;
  hashes.reserve(changes.size());
  for (const LoggedChange& change : changes)
    versions_of(change.table).prefetch_slot(hashes.emplace_back(hash_of(key_of(change.table, change.row))));
  for (std::size_t index = 0; index < changes.size(); ++index)
    tables_[changes[index].table].prefetch_record(hashes[index]);
}

ReplayFilter::Versions& ReplayFilter::versions_of(std::uint64_t table) {
  if (table >= kNumberedPart) throw std::runtime_error("a saved entry is of an unknown table");
  while (table >= tables_.size()) {
    const std::size_t added = tables_.size();
    const auto save = [this, added](Arena::Ref ref, ByteBuffer& out) {
      put_log_position(out, tables_[added].entry(ref).position);
      put_number(out, tables_[added].entry(ref).content);
    };
    tables_.emplace_back(store_, store_.prefix(owner_, static_cast<std::uint16_t>(added)),
                         EntryCodec{&saved_, save, [this, added](Arena::Ref ref, WireReader in) {
                                      load(tables_[added].entry(ref), in);
                                    }});
  }
  return tables_[table];
}

std::string_view ReplayFilter::key_of(std::uint32_t table, Digest row) {
  key_.clear();
  put_number(key_, table);
  put_digest(key_, row);
  return key_.view();
}

void ReplayFilter::load(Version& version, WireReader fields) {
  version.position = read_log_position(fields);
  version.content = fields.number();
}

void ReplayFilter::restore(std::string_view key, std::string_view payload) {
  Versions& versions = versions_of(WireReader(key).number());
  const Arena::Ref ref = versions.find_or_insert(key, hash_of(key));
  payload.empty() ? versions.discard(ref) : load(versions.entry(ref), WireReader(payload));
}

void ReplayFilter::save(Save& save) {
  saved_.begin(save);
  for (Versions& versions : tables_) versions.save(save);
  saved_.end();
}

void ReplayFilter::spill() {
  for (Versions& versions : tables_) versions.spill();
}

void ReplayFilter::transfer(Serializer& serializer) {
  const std::size_t count = serializer.pass(tables_.size());
  for (std::size_t table = 0; table < count; ++table) serializer(versions_of(table));
}

std::uint64_t ReplayFilter::saved_bytes() const {
  constexpr std::uint64_t kEntryBytes = 40;
  std::uint64_t count = 0;
  for (const Versions& versions : tables_) count += versions.size();
  return count * kEntryBytes;
}

}  // namespace keyfold
