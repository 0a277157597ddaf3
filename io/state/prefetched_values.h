// What the Prefetcher has just read, so that the worker need not look it up again. Thread-safe.
//
// Each value has the store's count of writes from before it was read, and holds only while that count stands.
#pragma once

#include <cstdint>
#include <mutex>
#include <string>
#include <string_view>
#include <vector>

#include "engine/core/hash.h"

namespace keyfold {

class PrefetchedValues {
 public:
  void keep(std::string_view key, std::string_view value, std::uint64_t write_count) {
    if (key.size() + value.size() > kMaxBytes) return;
    Slot& slot = slot_of(key);
    const std::lock_guard lock(slot.mutex);
    slot.key = key;
    slot.value = value;
    slot.write_count = write_count;
  }

  [[nodiscard]] bool get(std::string_view key, std::string& value, std::uint64_t write_count) {
    Slot& slot = slot_of(key);
    const std::lock_guard lock(slot.mutex);
    if (slot.write_count != write_count || slot.value.empty() || slot.key != key) return false;
    value = slot.value;
    return true;
  }

 private:
  static constexpr std::size_t kMaxBytes = 4096;

  struct Slot {
    std::mutex mutex;
    std::string key;
    std::string value;
    std::uint64_t write_count = 0;
  };

  [[nodiscard]] Slot& slot_of(std::string_view key) { return slots_[hash_of(key) % slots_.size()]; }

  std::vector<Slot> slots_ = std::vector<Slot>(1024);
};

}  // namespace keyfold
