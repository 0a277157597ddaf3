#include "engine/state/byte_bag.h"

#include "engine/core/assert.h"

namespace keyfold {

ByteBag::Tally ByteBag::Tally::of(std::string_view bytes) {
  Tally tally{};
  bytes.copy(reinterpret_cast<char*>(&tally), sizeof tally);
  return tally;
}

void ByteBag::change(std::string_view bytes, std::size_t rank_size, int times) {
  if (stored_) return change_stored(bytes, {static_cast<std::uint32_t>(rank_size), 0}, times);
  const auto place = entries_.lower_bound(bytes);
  if (place == entries_.end() || ByBytes()(bytes, place->first)) {
    KEYFOLD_ASSERT(times > 0, "only what was added is removed");
    entries_.emplace_hint(place, Bytes(bytes.begin(), bytes.end()), Tally{static_cast<std::uint32_t>(rank_size), 1});
  } else if (times > 0) {
    ++place->second.count;
  } else if (--place->second.count == 0) {
    entries_.erase(place);
  }
}

void ByteBag::change_stored(std::string_view bytes, Tally tally, int times) {
  std::string value;
  const bool is_new = !stored_->members.get(bytes, value);
  KEYFOLD_ASSERT(times > 0 || !is_new, "only what was added is removed");
  if (!is_new) tally = Tally::of(value);
  tally.count += times;
  if (tally.count > 0) return stored_->members.put(bytes, tally.bytes(), is_new);
  stored_->members.erase(bytes);
  if (stored_->members.size() == 0) stored_.reset();
}

void ByteBag::clear() {
  if (stored_) stored_->members.clear();
  stored_.reset();
  entries_.clear();
}

ByteBag::Entry ByteBag::first_of_rank(std::string_view rank) const {
  Entry first;
  if (stored_) {
    first = first_stored(rank, stored_->found);
  } else if (const auto place = entries_.lower_bound(rank); place != entries_.end()) {
    first = entry_of(*place);
  }
  return first.rank == rank ? first : Entry{};
}

ByteBag::Entry ByteBag::first_stored(std::string_view first, std::string& kept) const {
  Entry entry;
  stored_->members.scan(first, [&](std::string_view bytes, std::string_view tally) {
    entry = entry_of(kept = bytes, tally);
    return false;
  });
  return entry;
}

ByteBag::Entry ByteBag::last_stored() const {
  Entry entry;
  stored_->members.scan_backwards([&](std::string_view bytes, std::string_view tally) {
    entry = entry_of(stored_->back = bytes, tally);
    return false;
  });
  return entry;
}

void ByteBag::spill(ShardStore& store) {
  if (entries_.size() <= store.max_inline_members()) return;
  stored_ = std::make_unique<Stored>(store);
  stored_->members.put_sorted(entries_.size(), [this](const Store::Put& put) {
    for (const auto& [bytes, tally] : entries_) put({bytes.data(), bytes.size()}, tally.bytes());
  });
  entries_.clear();
}

void ByteBag::transfer(Serializer& serializer) {
  if (!serializer.is_reading()) spill(serializer.store());
  if (serializer.pass(stored_ != nullptr)) {
    if (!stored_) stored_ = std::make_unique<Stored>(serializer.store());
    serializer(stored_->members);
  } else if (std::size_t left = serializer.pass(entries_.size()); serializer.is_reading()) {
    for (; left > 0; --left) {
      const std::string_view bytes = serializer.pass(std::string_view());
      entries_.emplace_hint(entries_.end(), Bytes(bytes.begin(), bytes.end()), serializer.pass(Tally{}));
    }
  } else {
    for (auto& [bytes, tally] : entries_) {
      std::ignore = serializer.pass(std::string_view(bytes.data(), bytes.size()));
      serializer(tally);
    }
  }
}

}  // namespace keyfold
