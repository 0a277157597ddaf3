#include "io/framing/sniff.h"

#include <gtest/gtest.h>

#include <string>

namespace keyfold {
namespace {

TEST(SseSniffer, GivesTheSameAnswerHoweverTheBytesArrive) {
  const std::pair<std::string_view, bool> cases[] = {{"\xEF\xBB\xBF \n retry: 1", true},
                                                     {"HTTP/1.1 200 {OK}\r\nx\n\nevent: a", true},
                                                     {"the rest of: data: \n  {", false},
                                                     {"dat\n[", false}};
  for (const auto& [text, is_sse] : cases) {
    SseSniffer sniffer;
    std::optional<bool> answer;
    for (std::size_t size = 0; size <= text.size() && !answer.has_value(); ++size)
      answer = sniffer.look({text.substr(0, size), Ending::kMoreLater});
    EXPECT_EQ(answer, is_sse) << text;
    EXPECT_EQ(looks_like_sse({text}), is_sse) << text;
  }
}

// The first byte is changed behind its back, which only a second look would find.
TEST(SseSniffer, LooksAtEachByteOnce) {
  for (const char filler : {' ', 'x'}) {
    std::string text(100, filler);
    SseSniffer sniffer;
    EXPECT_EQ(sniffer.look({text, Ending::kMoreLater}), std::nullopt);
    text.front() = '{';
    text += "\ndata:";
    EXPECT_EQ(sniffer.look({text, Ending::kMoreLater}), true);
  }
}

}  // namespace
}  // namespace keyfold
