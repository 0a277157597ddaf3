#pragma once

#include <cstdint>
#include <random>

namespace keyfold {

// The standard fixes an engine's output but not a distribution's, so these are spelled out.
class Random {
 public:
  explicit Random(std::uint64_t seed) : engine_(seed) {}

  [[nodiscard]] double fraction() { return static_cast<double>(engine_() >> 11) * 0x1p-53; }
  [[nodiscard]] bool chance(double share) { return fraction() < share; }
  [[nodiscard]] std::uint32_t below(std::size_t limit) { return static_cast<std::uint32_t>(engine_() % limit); }

 private:
  std::mt19937_64 engine_;
};

}  // namespace keyfold
