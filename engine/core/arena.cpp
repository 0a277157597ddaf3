#include "engine/core/arena.h"

#include <algorithm>
#include <bit>
#include <cstring>
#include <limits>
#include <stdexcept>

namespace keyfold {
namespace {

// Long records are rounded up to an eighth of a power of two, so that few sizes wait for reuse.
std::size_t words_for(std::size_t size_bytes) {
  const std::size_t words = (size_bytes + 7) / 8;
  if (words <= 16) return words;
  const std::size_t grain = std::bit_floor(words) / 8;
  return (words + grain - 1) & ~(grain - 1);
}

}  // namespace

Arena::Ref Arena::allocate(std::size_t size_bytes) {
  const std::size_t words = words_for(size_bytes);
  if (words < free_lists_.size() && free_lists_[words] != kNone) {
    const Ref ref = free_lists_[words];
    std::memcpy(&free_lists_[words], at(ref), sizeof(Ref));
    return ref;
  }
  if (next_word_ + words > pages_.size() * kPageWords) {
    next_word_ = std::max(next_word_, pages_.size() * kPageWords);
    if (next_word_ > std::numeric_limits<Ref>::max()) {
      throw std::length_error("one worker holds 32 GiB of keys; raise --workers");
    }
    pages_.emplace_back(kPageBytes);
  }
  const auto ref = static_cast<Ref>(next_word_);
  next_word_ += words;
  return ref;
}

void Arena::free(Ref ref, std::size_t size_bytes) {
  const std::size_t words = words_for(size_bytes);
  if (words >= free_lists_.size()) free_lists_.resize(words + 1, kNone);
  std::memcpy(at(ref), &free_lists_[words], sizeof(Ref));
  free_lists_[words] = ref;
}

}  // namespace keyfold
