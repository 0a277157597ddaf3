// A loop's place in a batch, from which it prefetches for the items to come.
//
// A prefetch holds up the processor until its page is found, and only neighbouring ones are looked up together. So they
// go in bursts, each a tight loop. A miss that depends on another gets a shorter lead, and is listed after it.
#pragma once

#include <algorithm>
#include <cstddef>
#include <span>

namespace keyfold {

// For what may be on disk.
inline constexpr std::size_t kStoreLead = 4;

template <class Item>
class LookAhead {
 public:
  LookAhead(std::span<const Item> items, std::size_t next) : items_(items), next_(next) {}

  // Most items start no burst.
  [[nodiscard]] static bool is_due(std::size_t next) { return next % kBurstItems == 0; }

  // Over the whole loop, `fetch` gets each item once: so many bursts early, or at the start.
  template <class Fetch>
  [[gnu::always_inline]] void by(std::size_t lead, Fetch fetch) const {
    const std::size_t end = std::min(next_ + ((lead + 1) * kBurstItems), items_.size());
    for (std::size_t index = next_ == 0 ? 0 : next_ + (lead * kBurstItems); index < end; ++index) fetch(items_[index]);
  }

 private:
  static constexpr std::size_t kBurstItems = 16;

  std::span<const Item> items_;
  std::size_t next_;
};

}  // namespace keyfold
