#pragma once

#include <cstdint>

namespace keyfold {

enum class ExitStatus : std::uint8_t { kDone = 0, kFailure = 1, kBadUsage = 2, kBadInput = 3, kDifferences = 4 };

}  // namespace keyfold
