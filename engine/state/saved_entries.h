// Writes one owner's entries into a checkpoint's blocks.
//
// A block is its owner's number, then pairs of key and payload. An empty payload deletes the key.
// Keys, not shards, name the entries, so the worker count may change between runs.
#pragma once

#include <cstdint>
#include <string_view>

#include "engine/core/row.h"
#include "engine/core/wire.h"
#include "engine/state/shard_store.h"

namespace keyfold {

// One shard's share of one checkpoint.
struct Save {
  [[nodiscard]] bool is_everything() const { return kind == Saving::kEverything; }
  [[nodiscard]] bool is_copying() const { return kind == Saving::kBeginCopy || kind == Saving::kContinueCopy; }

  Saving kind = Saving::kChanges;
  // What may still be copied. The changes add to it, so a copy outruns them.
  std::int64_t copy_bytes = 0;
  bool is_copy_whole = true;
};

// A saved row is its parts after the key, up to the entry's end.
inline void put_row_parts(ByteBuffer& out, const Row& row) {
  for (PartIndex part = kValuePart; part < row.part_count(); ++part) put_bytes(out, row.part(part));
}
[[nodiscard]] inline Row read_row_parts(WireReader& in, Key key, std::vector<std::string_view>& scratch) {
  scratch.assign(1, key.bytes);
  while (!in.empty()) scratch.push_back(in.bytes());
  if (scratch.size() <= kOriginalPart) throw std::runtime_error("a saved row is cut short");
  return {scratch, key.is_json};
}

// Calls `visit(key, payload)` for each entry of a block, after its owner.
template <class Visit>
void for_each_saved_entry(WireReader entries, Visit visit) {
  while (!entries.empty()) {
    const std::string_view key = entries.bytes();
    visit(key, entries.bytes());
  }
}

class BlockWriter {
 public:
  explicit BlockWriter(Owner owner) : owner_(owner.number()) {}

  void add(std::string_view key, std::string_view payload) {
    if (block_.empty()) put_number(block_, owner_);
    put_bytes(block_, key);
    put_bytes(block_, payload);
  }
  [[nodiscard]] bool is_large() const { return block_.size() >= (std::size_t{1} << 20); }
  // Calls `write(block)` unless there is none, and begins the next.
  template <class Write>
  void flush(const Write& write) {
    if (!block_.empty()) write(block_.view());
    block_.clear();
  }
  void discard() { block_ = {}; }

 private:
  std::uint32_t owner_;
  ByteBuffer block_;
};

class SavedEntries {
 public:
  SavedEntries(const ShardStore& store, Owner owner) : store_(store), changes_(owner), copies_(owner) {}

  // Otherwise nothing is saved this way.
  [[nodiscard]] bool is_on() const { return store_.entry_checkpointer() != nullptr; }
  // Between checkpoints.
  void erase(std::string_view key) {
    if (is_on()) changes_.add(key, {});
  }

  // A checkpoint is these in turn.
  void begin(const Save& save) {
    if (save.is_everything() || !is_on()) changes_.discard();
  }
  void add(std::string_view key, std::string_view payload, Save& save) {
    changes_.add(key, payload);
    save.copy_bytes += static_cast<std::int64_t>(key.size() + payload.size());
    if (changes_.is_large()) end();
  }
  void add_copy(std::string_view key, std::string_view payload, Save& save) {
    constexpr std::size_t kBytesPerEntry = 64;  // Finding it takes as long as writing so many.
    copies_.add(key, payload);
    save.copy_bytes -= static_cast<std::int64_t>(key.size() + payload.size() + kBytesPerEntry);
    if (copies_.is_large()) end();
  }
  void end() {
    changes_.flush([this](std::string_view block) { store_.entry_checkpointer()->write_block(block); });
    copies_.flush([this](std::string_view block) { store_.entry_checkpointer()->write_copy(block); });
  }

 private:
  const ShardStore& store_;
  BlockWriter changes_;
  BlockWriter copies_;
};

}  // namespace keyfold
