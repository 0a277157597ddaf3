// What a document stage keeps for each row, by the row's number. Owned by that stage.
//
// A row's fragments and what was made of them lie beside it, so that one cache miss finds all. Once the shard has
// spilled, this is a cache of the store, and a document that is looked up counts as changed.
#pragma once

#include <absl/container/flat_hash_map.h>

#include <cstdint>
#include <functional>
#include <new>
#include <span>
#include <vector>

#include "engine/core/hash.h"
#include "engine/state/ref_queue.h"

namespace keyfold {

class DocumentStore {
 public:
  struct Document {
    Row row;      // Kept until the step closes even if deleted, for its key.
    Digest sent;  // At a root, the ledger's entry.
    TouchMark touch;
    bool is_live = false;
    bool is_dirty = false;
    bool is_stored = false;
  };
  // Begins a document's value in the store; see kNumberedPart.
  using PutSaved = std::function<void(Document&, ByteBuffer&)>;

  // With `keeps_results`, each document also has a result().
  DocumentStore(ShardStore& store, std::string prefix, std::size_t join_count, bool keeps_results);
  DocumentStore(const DocumentStore&) = delete;
  DocumentStore& operator=(const DocumentStore&) = delete;
  ~DocumentStore() { clear(); }

  void set_put_saved(PutSaved put_saved) { put_saved_ = std::move(put_saved); }

  // One past the greatest number.
  [[nodiscard]] std::uint32_t size() const { return size_; }
  // Valid until the next spill. One that has never been used is empty.
  [[nodiscard]] Document& at(std::uint32_t number) {
    if (number >= direct_count_) [[unlikely]]
      return fetch(number);
    return in_slot(number);
  }
  // For prefetching. It may be null.
  [[nodiscard]] const Document* peek(std::uint32_t number) const {
    return number < direct_count_ ? &in_slot(number) : nullptr;
  }

  // By join.
  [[nodiscard]] std::span<Row> fragments(const Document& document) const { return {rows_of(document), join_count_}; }
  // What the operator above has, or the text that the diff envelope has sent.
  [[nodiscard]] Row& result(const Document& document) const { return rows_of(document)[join_count_]; }

  void prefetch_record(std::uint32_t number) const {
    if (number >= direct_count_) return;
    prefetch_line(record(number));
    prefetch_line(record(number) + record_bytes_ - 1);
  }
  void prefetch_rows(std::uint32_t number) const {
    if (number >= direct_count_) return;
    in_slot(number).row.prefetch();
    for (const Row& row : fragments(in_slot(number))) row.prefetch();
  }

  void prefetch_stored(std::uint32_t number) const;

  void mark_dirty(std::uint32_t number, Document& document) {
    if (!std::exchange(document.is_dirty, true)) dirty_.push_back(number);
  }
  // Before the shard has spilled. Calls `visit(Document&)` for each.
  template <class Visit>
  void take_dirty(Visit visit) {
    for (const std::uint32_t number : std::exchange(dirty_, {})) {
      in_slot(number).is_dirty = false;
      visit(in_slot(number));
    }
  }

  void write_back();
  void spill();
  void transfer(Serializer& serializer);

 private:
  static constexpr std::size_t kPageRecords = 2048;

  [[nodiscard]] char* record(std::size_t slot) const {
    return pages_[slot / kPageRecords].data() + (slot % kPageRecords * record_bytes_);
  }
  [[nodiscard]] Document& in_slot(std::size_t slot) const {
    return *std::launder(reinterpret_cast<Document*>(record(slot)));
  }
  [[nodiscard]] static Row* rows_of(const Document& document) {
    return reinterpret_cast<Row*>(const_cast<Document*>(&document) + 1);  // NOLINT(*-const-cast): they are not in it.
  }

  [[nodiscard]] Document& fetch(std::uint32_t number);
  Document& add_slot();
  void transfer(Document& document, Serializer& serializer) const;
  [[nodiscard]] std::string_view key_of(std::uint32_t number);
  void clear();

  ShardStore& store_;
  std::string key_;
  PutSaved put_saved_;
  const std::size_t join_count_;
  const std::size_t row_count_;
  const std::size_t record_bytes_;
  std::vector<CountedPage> pages_;
  std::uint32_t size_ = 0;
  std::uint32_t slot_count_ = 0;
  std::uint32_t direct_count_ = 0;  // Until the first spill, a document's slot is its number.
  std::uint32_t stored_size_ = 0;   // None from here on is only in the store.
  absl::flat_hash_map<std::uint32_t, std::uint32_t, absl::Hash<std::uint32_t>, std::equal_to<>,
                      Counting<std::pair<const std::uint32_t, std::uint32_t>>>
      slots_;
  CountedVector<std::uint32_t> dirty_;
  std::string fetched_;
};

}  // namespace keyfold
