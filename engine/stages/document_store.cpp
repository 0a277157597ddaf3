#include "engine/stages/document_store.h"

#include <algorithm>

namespace keyfold {

DocumentStore::DocumentStore(ShardStore& store, std::string prefix, std::size_t join_count, bool keeps_results)
    : store_(store),
      key_(std::move(prefix)),
      join_count_(join_count),
      row_count_(join_count + (keeps_results ? 1 : 0)),
      record_bytes_(sizeof(Document) + (row_count_ * sizeof(Row))) {}

DocumentStore::Document& DocumentStore::fetch(std::uint32_t number) {
  size_ = std::max(size_, number + 1);
  if (!store_.is_spilled()) {
    for (; direct_count_ <= number; ++direct_count_) add_slot();
    return in_slot(number);
  }
  const auto [place, is_new] = slots_.try_emplace(number, slot_count_);
  Document& document = is_new ? add_slot() : in_slot(place->second);
  if (is_new && number < stored_size_ && store_.get(key_of(number), fetched_)) {
    WireReader fields(fetched_);
    if (!fields.bytes().empty()) fields.bytes();
    Serializer serializer(store_, fields);
    transfer(document, serializer);
    document.is_stored = true;
  }
  if (!document.is_dirty) store_.count_change();
  mark_dirty(number, document);
  return document;
}

void DocumentStore::prefetch_stored(std::uint32_t number) const {
  if (number >= stored_size_ || slots_.contains(number)) return;
  std::string own_key;
  append_big_endian(own_key, number);
  store_.prefetch(std::string_view(key_).substr(0, kStorePrefixBytes), own_key);
}

DocumentStore::Document& DocumentStore::add_slot() {
  if (slot_count_ % kPageRecords == 0) pages_.emplace_back(kPageRecords * record_bytes_);
  auto* const document = new (record(slot_count_++)) Document;
  std::uninitialized_default_construct_n(rows_of(*document), row_count_);
  return *document;
}

void DocumentStore::transfer(Document& document, Serializer& serializer) const {
  serializer(document.row, document.touch, document.is_live);
  if (put_saved_) serializer(document.sent);
  for (Row& row : std::span(rows_of(document), row_count_)) serializer(row);
}

void DocumentStore::write_back() {
  std::ranges::sort(dirty_);
  store_.put_sorted(dirty_.size(), [this](const Store::Put& put) {
    ByteBuffer value;
    for (const std::uint32_t number : dirty_) {
      Document& document = in_slot(direct_count_ > 0 ? number : slots_[number]);
      document.is_dirty = false;
      const bool is_used = document.row || document.touch.place != 0;
      value.clear();
      if (is_used) {
        put_saved_ ? put_saved_(document, value) : put_bytes(value, {});
        Serializer serializer(store_, value);
        transfer(document, serializer);
      }
      if (std::exchange(document.is_stored, is_used) || is_used) put(key_of(number), value.view());
    }
  });
  release_memory(dirty_);
}

void DocumentStore::spill() {
  for (std::uint32_t number = 0; number < direct_count_; ++number) mark_dirty(number, in_slot(number));
  write_back();
  clear();
  stored_size_ = size_;
}

void DocumentStore::transfer(Serializer& serializer) {
  serializer(size_);
  if (serializer.is_reading()) stored_size_ = size_;
}

std::string_view DocumentStore::key_of(std::uint32_t number) {
  key_.resize(kStorePrefixBytes);
  append_big_endian(key_, number);
  return key_;
}

void DocumentStore::clear() {
  for (std::size_t slot = 0; slot < slot_count_; ++slot) {
    std::destroy_n(rows_of(in_slot(slot)), row_count_);
    std::destroy_at(&in_slot(slot));
  }
  pages_.clear();
  release_memory(slots_);
  slot_count_ = direct_count_ = 0;
}

}  // namespace keyfold
