// How --memory is shared out.
#pragma once

#include <cstddef>
#include <cstdint>

namespace keyfold {

struct MemoryPlan {
  std::size_t state_bytes = 0;       // See MemoryBudget.
  std::size_t store_bytes = 0;       // What the state gives up to the store once it has spilled.
  std::size_t read_ahead_bytes = 0;  // For each source.
};

// `limit_bytes` is 0 for the default. Throws UsageError if it is too small.
[[nodiscard]] MemoryPlan plan_memory(std::size_t limit_bytes, std::uint32_t worker_count, std::size_t source_count);
// The same for each of so many slices on one instance. None gets less than will do.
[[nodiscard]] MemoryPlan share_memory(std::size_t limit_bytes, std::uint32_t worker_count, std::size_t source_count,
                                      std::size_t slice_count);

}  // namespace keyfold
