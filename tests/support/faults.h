// Decides, by a seed, where a simulated process dies or an operation fails.
#pragma once

#include <exception>
#include <system_error>

#include "bench/generate/random.h"

namespace keyfold {

// The process is gone. Nothing but the test may catch it.
struct Crash : std::exception {};

class Faults {
 public:
  explicit Faults(Random& random) : random_(random) {}

  // Of each point. 0 turns them off.
  void set_chance(double chance) { chance_ = chance; }
  [[nodiscard]] double chance() const { return chance_; }
  [[nodiscard]] Random& random() const { return random_; }

  [[nodiscard]] bool is_due(double weight = 1) const { return random_.chance(chance_ * weight); }
  [[noreturn]] void strike() const {
    if (random_.chance(0.3)) throw std::system_error(std::make_error_code(std::errc::io_error), "an injected failure");
    throw Crash();
  }
  void point() const {
    if (is_due()) strike();
  }

 private:
  Random& random_;
  double chance_ = 0;
};

// False if a fault ended it.
template <class Work>
[[nodiscard]] bool survives(Work work) {
  try {
    work();
    return true;
  } catch (const Crash&) {
    return false;
  } catch (const std::system_error& error) {
    if (error.code() != std::errc::io_error) throw;
    return false;
  }
}

}  // namespace keyfold
