// Event-stream framing: the same events however the bytes arrive, and the WHATWG standard's wherever
// the input uses none of the liberties that captures get.
#include <fmt/core.h>

#include "io/framing/sse_framer.h"
#include "io/http/stream_fields.h"
#include "tests/fuzz/require.h"

namespace keyfold {
namespace {

// Line ends between data lines are whitespace to JSON, so their number does not count.
std::string describe(std::string_view name, std::string_view data) {
  std::string text = fmt::format("<{}>", trim_blanks(name));
  for (const char byte : data) {
    if (byte != '\n' || !text.ends_with('\n')) text += byte;
  }
  return text + "<end>";
}

std::string frame(std::string_view text, std::size_t step) {
  const EventNames names;
  SseFramer framer(names, true);
  std::string events;
  for (std::size_t size = step;; size += step) {
    const std::vector<char> exact(text.begin(), text.begin() + std::min(size, text.size()));
    const Window window{{exact.data(), exact.size()}, size >= text.size() ? Ending::kEnd : Ending::kMoreLater};
    for (SseEvent event; framer.next(window, event);) {
      if (event.data) events += describe(event.name, *event.data);
    }
    if (window.is_last()) return events;
  }
}

std::optional<std::string> frame_by_the_standard(std::string_view text) {
  if (text.find('\0') != std::string_view::npos || text.find(kByteOrderMark) != std::string_view::npos) return {};
  std::string events;
  std::optional<std::string> name;
  std::optional<std::string> data;
  for (bool is_last = false; !is_last;) {
    is_last = text.empty();  // A capture's last event needs no blank line.
    const std::string_view line = text.substr(0, text.find_first_of("\r\n"));
    text.remove_prefix(line.size());
    text.remove_prefix(text.starts_with("\r\n") ? 2 : std::min<std::size_t>(text.size(), 1));
    const std::string_view field = line.substr(0, line.find(':'));
    std::string_view value = line.substr(std::min(field.size() + 1, line.size()));
    if (value.starts_with(' ')) value.remove_prefix(1);
    const bool may_be_cut = !field.empty() && field != "id" && line.find("event:", 1) != std::string_view::npos;
    if (may_be_cut || (field == "event" && name && data)) return {};
    if (line.empty()) {
      if (data) events += describe(name.value_or(""), *data);
      name = data = std::nullopt;
    } else if (field == "event") {
      name = value;
    } else if (field == "data") {
      data = (data ? *data + '\n' : "") + std::string(value);
    } else if (!field.empty() && field != "id" && field != "retry") {
      return {};
    }
  }
  return events;
}

void fuzz(std::string_view text) {
  const std::string events = frame(text, text.size());
  require_equal(frame(text, 1 + (text.size() / 200)), events);
  if (const std::optional<std::string> standard = frame_by_the_standard(text)) require_equal(events, *standard);
  StreamFields fields;
  std::ignore = fields.scan(text);
  require(fields.last_id.find_first_of(std::string_view("\r\n\0", 3)) == std::string::npos, "the id fits in a header");
}

}  // namespace
}  // namespace keyfold

KEYFOLD_FUZZ(keyfold::fuzz)
