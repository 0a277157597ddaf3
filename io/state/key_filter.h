// A Bloom filter of all the keys that a new store has been given. Thread-safe.
//
// In a backfill most keys are new, and RocksDB would ask a filter of each of dozens of files about each.
#pragma once

#include <atomic>
#include <cstdint>
#include <string_view>
#include <vector>

#include "engine/core/hash.h"

namespace keyfold {

class KeyFilter {
 public:
  explicit KeyFilter(std::size_t size_bytes) : words_((size_bytes / sizeof(std::uint64_t)) + 1) {}

  void add(std::string_view key) {
    const std::uint64_t hash = hash_of(key);
    words_[place_of(hash)].fetch_or(bits_of(hash), std::memory_order_relaxed);
  }
  [[nodiscard]] bool may_have(std::string_view key) const {
    const std::uint64_t hash = hash_of(key);
    return (~words_[place_of(hash)].load(std::memory_order_relaxed) & bits_of(hash)) == 0;
  }

 private:
  [[nodiscard]] std::size_t place_of(std::uint64_t hash) const { return ((hash >> 32) * words_.size()) >> 32; }
  // All in one word, so that a key costs one cache miss.
  [[nodiscard]] static std::uint64_t bits_of(std::uint64_t hash) {
    std::uint64_t bits = 0;
    for (const int shift : {0, 6, 12, 18}) bits |= std::uint64_t{1} << ((hash >> shift) % 64);
    return bits;
  }

  std::vector<std::atomic<std::uint64_t>> words_;
};

}  // namespace keyfold
