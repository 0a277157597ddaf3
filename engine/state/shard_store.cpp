#include "engine/state/shard_store.h"

#include "engine/core/wire.h"

namespace keyfold {

std::string end_of_prefix(std::string prefix) {
  while (prefix.back() == '\xFF') prefix.pop_back();
  prefix.back() = static_cast<char>(static_cast<std::uint8_t>(prefix.back()) + 1);
  return prefix;
}

ShardStore::ShardStore(Store& store, MemoryBudget& budget, Checkpointer* checkpointer, std::uint32_t shard,
                       std::size_t state_bytes)
    : store_(store),
      budget_(budget),
      checkpointer_(checkpointer),
      shard_(shard),
      max_inline_members_(std::clamp<std::size_t>(state_bytes >> 18, 2, 64)),
      page_bytes_(std::clamp<std::size_t>(state_bytes >> 10, 64, 256 << 10)) {}

std::string ShardStore::prefix(Owner owner, std::uint16_t part) const {
  std::string bytes;
  append_big_endian(bytes, owner.number());
  append_big_endian(bytes, part);
  append_big_endian(bytes, static_cast<std::uint16_t>(shard_));
  return bytes;
}

void ShardStore::put(std::string_view key, std::string_view value) {
  constexpr std::size_t kMaxLogBytes = std::size_t{2} << 20;
  store_.put(key, value);
  if (!is_logging()) return;
  if (log_.empty()) put_number(log_, Owner{Owner::Kind::kStoreWrites}.number());
  put_bytes(log_, key);
  put_bytes(log_, value);
  if (log_.size() < kMaxLogBytes) return;
  if (saving_) {
    write_log();
  } else {
    budget_.set_has_unlogged_writes(true);
  }
}

void ShardStore::put_sorted(std::size_t count, const std::function<void(const Store::Put&)>& write) {
  constexpr std::size_t kFew = 1024;
  const auto write_to = [&](const Store::Put& destination) {
    write([&](std::string_view key, std::string_view value) {
      ++written_count_;
      written_bytes_ += key.size() + value.size();
      destination(key, value);
    });
  };
  if (is_logging() && (saving_ || count <= kFew)) {
    write_to([this](std::string_view key, std::string_view value) { put(key, value); });
  } else if (count > 0) {
    budget_.set_has_unlogged_writes(true);
    store_.put_sorted(count, write_to);
  }
}

std::uint64_t ShardStore::changed_bytes() const {
  return log_.size() + (change_count_ * (written_count_ == 0 ? 256 : written_bytes_ / written_count_));
}

void ShardStore::begin_checkpoint(Saving saving) {
  saving_ = saving;
  if (!is_logging()) log_.clear();
}

void ShardStore::end_checkpoint() {
  write_log();
  saving_.reset();
  change_count_ = 0;
}

void ShardStore::write_log() {
  if (!log_.empty()) checkpointer_->write_block(log_.view());
  log_.clear();
}

}  // namespace keyfold
