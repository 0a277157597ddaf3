#include "io/framing/sniff.h"

#include <algorithm>
#include <array>

#include "io/framing/lines.h"

namespace keyfold {

// By the first line that tells: a capture may start with headers, or in the middle of a line.
std::optional<bool> SseSniffer::look(const Window& start) {
  constexpr std::array<std::string_view, 5> kFields{":", "event:", "data:", "id:", "retry:"};
  constexpr std::size_t kMaxFieldBytes = 6;
  constexpr int kMaxLines = 64;
  if (position_ == 0 && start.bytes.starts_with(kByteOrderMark)) position_ = kByteOrderMark.size();
  std::string_view text = start.bytes.substr(position_);
  for (; line_count_ < kMaxLines; ++line_count_) {
    if (!is_mid_line_) {
      text = {std::ranges::find_if_not(text, is_blank), text.end()};
      position_ = start.bytes.size() - text.size();
      if (text.starts_with('{') || text.starts_with('[')) return false;
      if (std::ranges::any_of(kFields, [text](std::string_view field) { return text.starts_with(field); })) return true;
      is_mid_line_ = text.size() >= kMaxFieldBytes;  // A shorter start may yet become a field's name.
    }
    text = {std::ranges::find_if(text, is_line_end), text.end()};
    if (is_mid_line_) position_ = start.bytes.size() - text.size();
    if (text.empty() && !start.is_last()) return std::nullopt;
    is_mid_line_ = false;
  }
  return false;
}

}  // namespace keyfold
