#include "engine/core/assert.h"

#include <cstdio>
#include <cstdlib>

namespace keyfold {

void fail_assertion(const char* invariant, const char* condition, const char* file, int line) {
  std::fprintf(stderr, "%s:%d: broken invariant: %s (%s)\n", file, line, invariant, condition);
  std::abort();
}

}  // namespace keyfold
