#include "tests/support/seeds.h"

#include <gtest/gtest.h>
#include <unistd.h>

#include <csignal>
#include <cstdlib>
#include <string>

namespace keyfold {
namespace {

// Sanitizers make a seed many times slower, and on one thread there is no race to find.
#if defined(KEYFOLD_THREAD_SANITIZER)
constexpr std::uint64_t kSeedDivisor = 40;
#elif defined(KEYFOLD_ADDRESS_SANITIZER)
constexpr std::uint64_t kSeedDivisor = 5;
#else
constexpr std::uint64_t kSeedDivisor = 1;
#endif

std::string& current_seed() {
  static std::string text;
  return text;
}

void print_seed(int /*signal*/) { std::ignore = ::write(STDERR_FILENO, current_seed().data(), current_seed().size()); }

std::uint64_t number_from(const char* variable, std::uint64_t otherwise) {
  const char* text = std::getenv(variable);  // NOLINT(concurrency-mt-unsafe): nothing sets any
  return text != nullptr ? std::stoull(text) : otherwise;
}

}  // namespace

void for_each_seed(std::uint64_t count, const std::function<void(std::uint64_t)>& check) {
  const std::uint64_t first = number_from("KEYFOLD_SEED", 0);
  const std::uint64_t usual_count = (count + kSeedDivisor - 1) / kSeedDivisor;
  const std::uint64_t last = number_from("KEYFOLD_SEED", number_from("KEYFOLD_SEEDS", usual_count) - 1);
  const auto previous = std::signal(SIGABRT, print_seed);  // NOLINT(bugprone-signal-handler): the text is already made
  for (std::uint64_t seed = first; seed <= last && !testing::Test::HasFailure(); ++seed) {
    current_seed() = "seed " + std::to_string(seed) + "\n";
    SCOPED_TRACE(current_seed());
    try {
      check(seed);
    } catch (const std::exception& error) {
      ADD_FAILURE() << error.what();
    }
  }
  std::signal(SIGABRT, previous);
}

}  // namespace keyfold
