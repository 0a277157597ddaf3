#include "io/state/saved_blocks.h"

#include <absl/container/btree_map.h>

#include "engine/state/saved_entries.h"

namespace keyfold {
namespace {

// Turns the store's entries back into saved ones; see ShardStore.
class StoreExport {
 public:
  explicit StoreExport(const OnBlock& on_block) : on_block_(on_block) {}

  void add(std::string_view store_key, std::string_view value) {
    WireReader fields(value);
    const std::string_view payload = value.empty() ? value : fields.bytes();
    if (payload.empty()) return;
    if (const auto owner = read_big_endian<std::uint32_t>(store_key); owner != owner_) {
      finish();
      block_ = BlockWriter(Owner::of(owner_ = owner));
    }
    const bool is_numbered = read_big_endian<std::uint16_t>(store_key.substr(sizeof owner_)) == kNumberedPart;
    block_.add(is_numbered ? fields.bytes() : store_key.substr(kStorePrefixBytes), payload);
    if (block_.is_large()) finish();
  }
  void finish() { block_.flush(on_block_); }

 private:
  const OnBlock& on_block_;
  std::uint32_t owner_ = 0;
  BlockWriter block_{Owner::of(0)};
};

}  // namespace

void read_saved_blocks(const Storage& storage, const SavedCheckpoint& checkpoint, std::size_t memory_bytes,
                       const OnBlock& on_block) {
  if (!checkpoint.has_store()) return read_blocks(storage, checkpoint, on_block);
  const std::unique_ptr<Store> store = storage.read_store(store_name_of(checkpoint.file), memory_bytes);
  std::string end;
  append_big_endian(end, Owner{Owner::Kind::kRows}.number());

  absl::btree_map<std::string, std::string, std::less<>> later;
  read_blocks(storage, checkpoint, [&](std::string_view block) {
    WireReader entries(block);
    if (Owner::of(entries.number()).kind != Owner::Kind::kStoreWrites) return on_block(block);
    for_each_saved_entry(entries, [&](std::string_view key, std::string_view value) {
      if (key < end) later[std::string(key)] = value;
    });
  });

  StoreExport entries(on_block);
  store->scan({}, end, Store::Direction::kForwards, [&](std::string_view key, std::string_view value) {
    if (!later.contains(key)) entries.add(key, value);
    return true;
  });
  for (const auto& [key, value] : later) entries.add(key, value);
  entries.finish();
}

}  // namespace keyfold
