// Small records named by 32-bit references, which halves the size of an index that points at them.
//
// Owned by one worker; not thread-safe. A record never moves. Freed records are reused by size.
#pragma once

#include <cstdint>
#include <memory>
#include <vector>

#include "engine/core/counted.h"

namespace keyfold {

class Arena {
 public:
  using Ref = std::uint32_t;
  static constexpr Ref kNone = 0;
  static constexpr std::size_t kPageBytes = std::size_t{1} << 17;

  // `size_bytes` is at most half a page. The record is aligned to 8 bytes.
  [[nodiscard]] Ref allocate(std::size_t size_bytes);
  void free(Ref ref, std::size_t size_bytes);

  [[nodiscard]] char* at(Ref ref) const {
    return pages_[ref / kPageWords].data() + (ref % kPageWords * sizeof(std::uint64_t));
  }
  [[nodiscard]] std::size_t size_bytes() const { return pages_.size() * kPageBytes; }

 private:
  static constexpr std::size_t kPageWords = kPageBytes / sizeof(std::uint64_t);

  std::vector<CountedPage> pages_;
  std::vector<Ref> free_lists_;  // By size in words; a free record holds the next one's reference.
  std::size_t next_word_ = 1;    // Word 0 is kNone.
};

}  // namespace keyfold
