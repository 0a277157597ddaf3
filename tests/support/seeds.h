// Runs a property over many seeds, and names the one that fails, even if an assertion aborts.
#pragma once

#include <cstdint>
#include <functional>

namespace keyfold {

// Seeds 0 to `count` - 1, or fewer under a sanitizer. KEYFOLD_SEEDS sets the count, and KEYFOLD_SEED picks one. It
// stops at the first that fails.
void for_each_seed(std::uint64_t count, const std::function<void(std::uint64_t)>& check);

}  // namespace keyfold
