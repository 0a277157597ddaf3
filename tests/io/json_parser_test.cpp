#include "io/json/json_parser.h"

#include <gtest/gtest.h>
#include <simdjson.h>

#include <array>
#include <vector>

#include "bench/generate/random.h"
#include "io/json/field_path.h"

namespace keyfold {
namespace {

// From its members and elements, which checks navigation as well as validation.
std::string rebuild(JsonValue value) {
  if (!value.is_object() && !value.is_array()) return std::string(value.raw());
  std::string text;
  for (const auto [name, member] : value.members()) text += ',' + rebuild(name) + ':' + rebuild(member);
  for (const JsonValue element : value.elements()) text += ',' + rebuild(element);
  return value.raw().front() + text.erase(0, 1) + value.raw().back();
}

TEST(JsonParser, AgreesWithSimdjsonsFullParserOnMutatedText) {
  constexpr std::array kSeeds{R"({"a":[1,-2.5,0,true,false,null,{},[]],"b c":{"d":"x\n\u00e9\\"},"é":[[{"e":0.5}]]})",
                              "[ {\"a\" : 1 ,\n \"b\":[ \"\" , 10 ] } ]", "\"text\"", "-0"};
  using namespace std::string_view_literals;
  constexpr std::string_view kAlphabet = "{}[]:,\"\\ \t\n-+.019ntfu\x0c\x1a\x7f\xc3\xff\0"sv;
  Random random(1);
  JsonParser parser;
  simdjson::dom::parser reference;
  int valid_count = 0;
  for (int turn = 0; turn < 60'000; ++turn) {
    std::string text = kSeeds[random.below(kSeeds.size())];
    for (std::uint32_t edits = random.below(4); edits > 0; --edits) {
      const std::size_t at = random.below(text.size() + 1);
      const std::size_t removed = random.below(random.chance(0.1) ? 60 : 2);
      const std::size_t added = random.below(2);
      text.replace(at, removed, added, kAlphabet[random.below(kAlphabet.size())]);
    }
    const std::vector<char> exact(text.begin(), text.end());  // No padding, so ASan sees any overread.
    const JsonValue value = parser.parse({exact.data(), exact.size()});
    const bool is_valid = reference.parse(text).error() == simdjson::SUCCESS;
    // simdjson takes a NUL for the end of a number or literal; JSON has no such rule.
    ASSERT_EQ(static_cast<bool>(value), is_valid && text.find('\0') == std::string::npos) << text;
    if (!value) {
      ASSERT_LE(parser.explain().offset, text.size());
      continue;
    }
    ++valid_count;
    ByteBuffer minified;
    value.append_minified(minified);
    ASSERT_EQ(minified.view(), rebuild(value));
  }
  EXPECT_GT(valid_count, 10'000);
}

// Most turns change only values, so the layouts stay in use; a new parser has none.
TEST(JsonParser, ALayoutChangesNoVerdictAndNoValue) {
  constexpr std::array kShapes{R"({"a":@,"long enough to take two vectors":{"b":[@,@],"c":"fixed \n"},"z":@})",
                               R"({ "a" : @ , "z":[ @ ] } )", R"({"a":@})"};
  constexpr std::array kValues{"0",
                               "-12.5e+3",
                               "true",
                               "null",
                               R"("")",
                               R"("exactly 15 byte")",
                               R"("é and then more than sixteen bytes")",
                               R"("\"\\\u00e9 and then more than sixteen bytes\/")"};
  constexpr std::array kMistakes{
      "01",       "1.",       "-",      "nul",     "truee",     "",       "1 2",      "{}",
      "[1]",      R"(")",     R"("\")", R"("\x")", R"("\u12")", "\"\t\"", "\"\xc3\"", "\"sixteen bytes and \xff\"",
      "\"\\\n\"", "1,\"a\":2"};
  const std::array paths{FieldPath("a"), FieldPath("z.0"), FieldPath("long enough to take two vectors.b.1")};
  Random random(1);
  JsonParser parser;
  int layout_count = 0;
  for (int turn = 0; turn < 8000; ++turn) {
    std::string text = kShapes[random.below(kShapes.size())];
    for (std::size_t at = 0; (at = text.find('@')) != std::string::npos;) {
      text.replace(
          at, 1,
          random.chance(0.03) ? kMistakes[random.below(kMistakes.size())] : kValues[random.below(kValues.size())]);
    }
    if (random.chance(0.03)) text[random.below(text.size())] ^= 1;
    if (random.chance(0.03)) text.resize(random.below(text.size() + 2), '}');
    const std::vector<char> exact(text.begin(), text.end());
    JsonParser plain;
    const JsonValue value = parser.parse({exact.data(), exact.size()});
    const JsonValue expected = plain.parse(text);
    ASSERT_EQ(static_cast<bool>(value), static_cast<bool>(expected)) << text;
    if (!value) {
      ASSERT_EQ(parser.explain().cause, plain.explain().cause);
      continue;
    }
    layout_count += value.has_layout() ? 1 : 0;
    ASSERT_EQ(rebuild(value), rebuild(expected));
    for (const FieldPath& path : paths) {
      std::array<std::string, 2> scratch;
      ASSERT_EQ(path.find(value).kind_name(), path.find(expected).kind_name()) << text;
      ASSERT_TRUE(!path.find(value) || path.find(value).text(scratch[0]) == path.find(expected).text(scratch[1]))
          << text;
    }
  }
  EXPECT_GT(layout_count, 5000);
}

TEST(JsonParser, NumbersOfAnySizeAreValidAndTheirGrammarIsChecked) {
  JsonParser parser;
  for (const char* valid : {"1e999", "-123456789012345678901234567890", "0E-0", "0.0e+1"})
    EXPECT_TRUE(parser.parse(valid)) << valid;
  for (const char* bad : {"1e", "1e+", "01", "-", "1.", ".5", "+1", "0x1", "NaN", "1 2"})
    EXPECT_FALSE(parser.parse(bad)) << bad;
}

TEST(JsonValue, FindsFieldsHoweverTheyAreSpeltAndTheLastWins) {
  JsonParser parser;
  std::string scratch;
  const JsonValue value = parser.parse(R"({"id":1,"\u0069d":"\ud83d\ude00\u20ac\/\t","i":3})");
  EXPECT_EQ(value["id"].text(scratch), "😀€/\t");
  EXPECT_FALSE(value["d"]);
}

}  // namespace
}  // namespace keyfold
