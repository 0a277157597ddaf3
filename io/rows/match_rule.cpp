#include "io/rows/match_rule.h"

#include <algorithm>
#include <bit>

namespace keyfold {
namespace {

std::string_view without_suffix(std::string_view text, std::string_view suffix) {
  return text.ends_with(suffix) ? text.substr(0, text.size() - suffix.size()) : text;
}

std::string_view without_trailing(std::string_view text, char byte) {
  return text.substr(0, text.find_last_not_of(byte) + 1);
}

void append_lower_case(ByteBuffer& out, std::string_view text, const LowerCases& lower_cases) {
  while (!text.empty()) {
    const int size = std::max(1, std::countl_one(static_cast<unsigned char>(text.front())));
    const std::string_view character = text.substr(0, static_cast<std::size_t>(size));
    const auto lower = lower_cases.find(character);
    out.append(lower == lower_cases.end() ? character : std::string_view(lower->second));
    text.remove_prefix(character.size());
  }
}

}  // namespace

void MatchRule::append(ByteBuffer& out, std::string_view text) const {
  switch (form) {
    case MatchForm::kText:
      out.append(text);
      break;
    case MatchForm::kNumber:  // A database's numbers have no exponent.
      out.append(text.find('.') == std::string_view::npos ? text : without_suffix(without_trailing(text, '0'), "."));
      break;
    case MatchForm::kUnpadded:
      out.append(without_trailing(text, ' '));
      break;
    case MatchForm::kCaseless:
      append_lower_case(out, text, *lower_cases);
      break;
    case MatchForm::kInstant: {
      const std::string_view instant = without_suffix(text, " BC");
      out.append(without_suffix(without_suffix(instant, "+00:00"), "T00:00:00"));
      out.append(text.substr(instant.size()));
      break;
    }
  }
}

}  // namespace keyfold
