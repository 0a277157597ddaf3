#include <gtest/gtest.h>

#include "io/postgres/position.h"

namespace keyfold {
namespace {

TEST(PgPosition, ReadsTheLayoutOfTheFirstRelease) {
  const PgPosition position = decode_pg_position(std::string("\2db\4slot\x81\1\3") + std::string(16, '\1'));
  EXPECT_TRUE(position.is_first_layout);
  EXPECT_EQ(position.identity, "db");
  EXPECT_EQ(position.slot, "slot");
  EXPECT_EQ(position.lsn, 129U);
  EXPECT_EQ(position.shapes, (PgShapes{{3, {.layout = {0x0101010101010101, 0x0101010101010101}}}}));
}

}  // namespace
}  // namespace keyfold
