// Checks of what must always hold. They are for keyfold's own mistakes; bad input and failed I/O throw.
#pragma once

namespace keyfold {

#ifdef KEYFOLD_ASSERTIONS
inline constexpr bool kHasAssertions = true;
#else
inline constexpr bool kHasAssertions = false;
#endif

// Aborts rather than throws, so that no handler can take it for an ordinary failure.
[[noreturn]] void fail_assertion(const char* invariant, const char* condition, const char* file, int line);

}  // namespace keyfold

// Without KEYFOLD_ASSERTIONS the condition is compiled and never evaluated.
#define KEYFOLD_ASSERT(condition, invariant)                                                       \
  do {                                                                                             \
    if constexpr (::keyfold::kHasAssertions) {                                                     \
      (condition) ? void() : ::keyfold::fail_assertion(invariant, #condition, __FILE__, __LINE__); \
    }                                                                                              \
  } while (false)
