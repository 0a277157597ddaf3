#include "engine/stages/stamp_store.h"

#include <fmt/core.h>

#include <algorithm>

namespace keyfold {
namespace {

constexpr std::string_view kTwoKinds =
    "a key has versions of two kinds; any number counts as older than any RFC 3339 time, and that as older than any "
    "other string";
constexpr std::string_view kOlderPartial =
    "an older change is ignored, but this log's updates may leave out large values; a newer row that lacked one may "
    "now be wrong, so read the log in order";

}  // namespace

StampStore::StampStore(const ShardContext& context, std::uint32_t table)
    : context_(context),
      table_(table),
      stats_(context.stats.tables[table]),
      has_versions_(context.run.plan.tables[table].has_versions),
      lifetime_ns_(context.run.plan.tables[table].lifetime.count()),
      saved_(context.store, {Owner::Kind::kStamps, table}),
      keys_(context.store, context.store.prefix({Owner::Kind::kStamps, table}), make_codec(), sizeof(Links)),
      stored_(context.store) {}

bool StampStore::admit(const Op& op, const DecodedChunk& chunk, std::string_view key, std::uint64_t hash) {
  const Stamp stamp = chunk.stamp_of(op);
  const bool is_put = op.kind == OpKind::kPut || op.kind == OpKind::kPatch;
  has_had_patch_ = has_had_patch_ || op.kind == OpKind::kPatch;
  const bool has_time = stamp.time != kNoTime && !is_expired(stamp.time);
  const bool is_row = is_put || stamp.is_of_row;
  if (is_row && stamp.time != kNoTime && !has_time) {
    stats_.expired.add();
    return false;
  }
  if (!is_put && stamp.version.empty()) return true;

  const Ref ref = keys_.find_or_insert(key, hash);
  Entry& entry = keys_.entry(ref);
  if (!stamp.version.empty()) {
    if (entry.version_size > 0 && entry.version().front() != stamp.version.front()) warn(op, chunk, kTwoKinds);
    if (stamp.version < entry.version()) {
      stats_.older.add();
      if (is_put && (has_had_patch_ || op.kind == OpKind::kPatch)) warn(op, chunk, kOlderPartial);
      return false;
    }
    set_version(entry, stamp.version);
  }
  if (lifetime_ns_ > 0 && has_time) {
    set_time(ref, is_row ? stamp.time : std::max(stamp.time, entry.time));
  } else if (lifetime_ns_ > 0 && !links(ref).is_queued) {
    set_time(ref, now_);  // Or it would be remembered for ever.
  }
  keys_.mark_dirty(ref);
  return true;
}

void StampStore::note_removed(std::string_view key) {
  if (has_versions_) return;
  if (const Ref ref = keys_.find(key, hash_of(key)); ref != Arena::kNone) forget(ref);
}

Arena::Ref StampStore::take_due() {
  const auto prefetch = [this](Ref ref) {
    prefetch_line(&keys_.entry(ref));
    prefetch_line(keys_.spare(ref) + sizeof(Links));
  };
  ExpiryQueue::Item item{};
  if (stored_.earliest() < queue_.earliest()) {
    const StoredExpiries::Item stored = stored_.pop();
    item = {stored.time, keys_.find(stored.key)};
  } else {
    if (const Ref ref = queue_.upcoming(16); ref != Arena::kNone) prefetch(ref);
    item = queue_.pop();
    for (const ExpiryQueue::Item& late : queue_.upcoming_late()) prefetch(late.ref);
  }
  if (item.ref == Arena::kNone || !is_live(item)) return Arena::kNone;
  if (is_expired(keys_.entry(item.ref).time)) return item.ref;
  keys_.mark_changed(item.ref);
  enqueue(item.ref);
  return Arena::kNone;
}

std::string_view StampStore::upcoming_key(std::size_t distance) const {
  const Ref ref = queue_.upcoming(distance);
  return ref != Arena::kNone && links(ref).is_queued ? keys_.key(ref) : std::string_view();
}

void StampStore::forget(Ref ref) {
  unlink(ref);
  keys_.erase(ref);
}

void StampStore::unlink(Ref ref) {
  version_bytes_ -= keys_.entry(ref).version_size;
  links(ref) = {};
}

void StampStore::set_version(Entry& entry, std::string_view version) {
  const bool is_long = version.size() > entry.short_version.size();
  entry.long_version = is_long ? Row(std::array{version}, false) : Row();
  version_bytes_ += version.size() - entry.version_size;
  entry.version_size = static_cast<std::uint16_t>(version.size());
  if (!is_long && !version.empty()) copy_bytes(entry.short_version.data(), version);
}

void StampStore::set_time(Ref ref, EventTime time) {
  keys_.entry(ref).time = time;
  if (!links(ref).is_queued || time < links(ref).queued_at) enqueue(ref);
}

// Keys that are deleted, or go back in time, leave dead items behind. Those must not pile up while time stands still.
void StampStore::enqueue(Ref ref) {
  constexpr std::size_t kSlack = 64;
  links(ref).is_queued = true;
  links(ref).queued_at = keys_.entry(ref).time;
  queue_.push({links(ref).queued_at, ref});
  if (queue_.size() > (3 * keys_.cached_count()) + kSlack)
    queue_.keep_only([this](const ExpiryQueue::Item& item) { return is_live(item); });
}

void StampStore::warn(const Op& op, const DecodedChunk& chunk, std::string_view text) const {
  context_.run.observer.notice(chunk.place_of(chunk.records()[op.record].line), NoticeKind::kWarnOnce,
                               fmt::format("in table '{}', {}", context_.run.plan.tables[table_].name, text), 1);
}

void StampStore::add_to_stats() const {
  stats_.bytes.add(keys_.size_bytes() + queue_.size_bytes());
  stats_.saved_bytes.add(keys_.key_bytes() + version_bytes_ + (keys_.cached_count() * (lifetime_ns_ > 0 ? 12 : 3)) +
                         keys_.uncached_bytes());
}

// A saved entry is its version, and then its time if rows expire.
EntryCodec StampStore::make_codec() {
  const auto save = [this](Ref ref, ByteBuffer& out) {
    put_bytes(out, keys_.entry(ref).version());
    if (lifetime_ns_ > 0) put_number(out, static_cast<std::uint64_t>(keys_.entry(ref).time));
  };
  const auto transfer = [this](Ref ref, Serializer& serializer) {
    if (lifetime_ns_ > 0) serializer(links(ref).queued_at, links(ref).is_queued);
  };
  return {&saved_, save, [this](Ref ref, WireReader fields) { load(ref, fields); }, transfer};
}

void StampStore::load(Ref ref, WireReader fields) {
  const std::string_view version = fields.bytes();
  if (version.size() > kMaxVersionBytes) throw std::runtime_error("a saved entry has too long a version");
  set_version(keys_.entry(ref), version);
  if (lifetime_ns_ > 0) keys_.entry(ref).time = static_cast<EventTime>(fields.number());
}

void StampStore::save(Save& save) {
  if (context_.store.is_spilled()) spill_queue();
  saved_.begin(save);
  keys_.save(save);
  saved_.end();
  if (context_.shard != 0 || now_ == kNoTime) return;
  ByteBuffer block;
  put_number(block, Owner{Owner::Kind::kTime, table_}.number());
  put_number(block, static_cast<std::uint64_t>(now_));
  context_.run.checkpointer->write_block(block.view());
}

void StampStore::spill() {
  spill_queue();
  keys_.spill();
  version_bytes_ = 0;
}

void StampStore::spill_queue() {
  std::vector<std::pair<EventTime, std::string_view>> live;
  for (const ExpiryQueue::Item& item : queue_.take_all()) {
    if (is_live(item)) live.emplace_back(item.time, keys_.key(item.ref));
  }
  stored_.add(std::move(live));
}

void StampStore::restore(std::string_view key, std::uint64_t hash, std::string_view payload) {
  const Ref ref = keys_.find_or_insert(key, hash);
  if (payload.empty()) {
    unlink(ref);
    keys_.discard(ref);
    return;
  }
  load(ref, WireReader(payload));
  if (lifetime_ns_ > 0) set_time(ref, keys_.entry(ref).time);
}

void StampStore::restore_time(WireReader fields) { now_ = static_cast<EventTime>(fields.number()); }

}  // namespace keyfold
