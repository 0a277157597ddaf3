// The shortcuts for short text, each against the plain way, at every size where they change course.
#include <gtest/gtest.h>

#include <string>
#include <vector>

#include "bench/generate/random.h"
#include "engine/core/copy_bytes.h"
#include "io/json/byte_vector.h"
#include "io/json/json_parser.h"
#include "io/json/sort_key.h"
#include "io/postgres/pgoutput.h"

namespace keyfold {
namespace {

// Vectors of the exact size let AddressSanitizer see a byte too many.
TEST(ShortText, IsCopiedWhole) {
  for (std::size_t size = 0; size < 40; ++size) {
    std::vector<char> from(size);
    for (std::size_t index = 0; index < size; ++index) from[index] = static_cast<char>(index + 1);
    std::vector<char> to(size);
    EXPECT_EQ(copy_bytes(to.data(), {from.data(), size}), to.data() + size);
    EXPECT_EQ(to, from);
  }
}

TEST(ShortText, EveryByteIsSearchedAndNoOther) {
  const auto is_not_filler = [](ByteVector bytes) { return bytes != '\x80'; };
  for (std::size_t size = 0; size < 50; ++size) {
    std::vector<char> text(size, '\x80');
    EXPECT_FALSE(has_any_byte({text.data(), size}, is_not_filler)) << size;
    for (char& byte : text) {
      byte = 'x';
      EXPECT_TRUE(has_any_byte({text.data(), size}, is_not_filler)) << size << " at " << &byte - text.data();
      byte = '\x80';
    }
  }
}

TEST(ShortText, AnIdSortsAsTheSameNumberSpeltOtherwise) {
  JsonParser parser;
  const auto sort_key = [&parser](const std::string& number) {
    ByteBuffer out;
    append_sort_key(out, parser.parse_or_throw(number));
    return std::string(out.view());
  };
  Random random(1);
  for (std::string id = "7"; id.size() < 120; id += random.chance(0.5) ? '0' : '3')
    EXPECT_EQ(sort_key(id), sort_key(id + ".0")) << id;
}

TEST(ShortText, ACopyLineGivesTheFieldsThatItWasMadeOf) {
  const std::vector<std::pair<std::string, std::string>> pieces{
      {"a", "a"}, {"\\t", "\t"}, {"\\\\N", "\\N"}, {"é", "é"}};
  Random random(1);
  PgTuple row;
  std::string scratch;
  for (int turn = 0; turn < 3000; ++turn) {
    std::vector<std::string> expected(1 + random.below(12));
    std::string line;
    for (std::string& field : expected) {
      const bool is_null = random.chance(0.05);
      field = is_null ? "null" : "";
      line += is_null ? "\\N" : "";
      for (std::uint32_t left = is_null ? 0 : random.below(7); left > 0; --left) {
        const auto& [written, meant] = pieces[random.chance(0.9) ? 0 : random.below(4)];
        line += written;
        field += meant;
      }
      line += '\t';
    }
    line.pop_back();
    read_copy_line(line, scratch, row);
    std::vector<std::string> found;
    for (const PgCell& cell : row) found.emplace_back(cell.kind == PgCell::Kind::kNull ? "null" : cell.text);
    ASSERT_EQ(found, expected) << line;
  }
}

}  // namespace
}  // namespace keyfold
