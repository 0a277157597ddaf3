// Runs a property over many seeds, and names the one that fails, even if an assertion aborts.
#pragma once

#include <cstdint>
#include <functional>

namespace keyfold {

// Seeds 0 to `count` - 1, or KEYFOLD_SEEDS of them, or only KEYFOLD_SEED. It stops at the first that fails.
void for_each_seed(std::uint64_t count, const std::function<void(std::uint64_t)>& check);

}  // namespace keyfold
