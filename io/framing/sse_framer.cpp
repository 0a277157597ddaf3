#include "io/framing/sse_framer.h"

#include <algorithm>
#include <cctype>

namespace keyfold {
namespace {

constexpr std::string_view kEventField = "event:";
constexpr std::string_view kDataField = "data:";

std::string_view without_leading_space(std::string_view value) {
  return value.starts_with(' ') ? value.substr(1) : value;
}

// What a crash or the joining of two files leaves at a line's start.
std::string_view without_debris(std::string_view line) {
  while (line.starts_with('\0') || line.starts_with(kByteOrderMark)) {
    line.remove_prefix(line.front() == '\0' ? 1 : kByteOrderMark.size());
  }
  return line;
}

// A comment, or a field that we have no use for. Bare JSON may have `true` or `null` alone on a line.
bool is_ignored_field(std::string_view line) {
  const std::string_view name = line.substr(0, line.find(':'));
  if (name.empty()) return true;
  if (name == "true" || name == "false" || name == "null") return false;
  return std::isalpha(static_cast<unsigned char>(name.front())) != 0 &&
         std::ranges::all_of(name, [](unsigned char byte) { return std::isalnum(byte) || byte == '-' || byte == '_'; });
}

// A comment, an id or a field unknown to us, whose text may be anything.
bool has_free_text(std::string_view line) {
  return line.find(':') != std::string_view::npos && is_ignored_field(line) && !line.starts_with(kDataField) &&
         !line.starts_with(kEventField) && !line.starts_with("retry:");
}

}  // namespace

EventNames::EventNames()
    : roles_{{"update", EventRole::kUpsert}, {"add", EventRole::kUpsert},     {"remove", EventRole::kErase},
             {"reset", EventRole::kReset},   {"message", EventRole::kUpsert}, {"delete", EventRole::kErase},
             {"error", EventRole::kError}} {}

void EventNames::add(std::string name, EventRole role) { roles_.emplace(roles_.begin(), std::move(name), role); }

EventRole EventNames::role_of(std::string_view name) const {
  if (name.empty()) name = "message";
  const auto found = std::ranges::find(roles_, name, &std::pair<std::string, EventRole>::first);
  return found == roles_.end() ? EventRole::kUnknown : found->second;
}

bool SseFramer::next(const Window& window, SseEvent& event) {
  const std::string_view text = window.bytes;
  while (position_ < text.size()) {
    const std::size_t line_end = line_ends_.find(text, position_);
    const bool is_terminated = line_end < text.size();
    if (!is_terminated && !window.is_last()) return false;
    const std::string_view line = without_debris(text.substr(position_, line_end - position_));
    const bool is_blank_line = !is_mid_line_ && std::ranges::all_of(line, is_blank);
    // An LF may be on its way, and would then pass for the blank line that ends the event.
    if (line_end + 1 == text.size() && text[line_end] == '\r' && !is_blank_line && !window.is_last()) return false;

    if (!is_mid_line_ && open_.has_name && open_.has_data && line.starts_with(kEventField)) {
      return dispatch(text, false, event);
    }
    if (const std::size_t appended = find_appended_event(line); appended != std::string_view::npos) {
      take_line(text, line.substr(0, appended));
      position_ = static_cast<std::size_t>(line.data() - text.data()) + appended;
      if (dispatch(text, true, event)) return true;
      continue;
    }
    if (!is_blank_line) take_line(text, line);
    position_ = is_terminated ? skip_line_end(text, line_end) : line_end;
    line_ += is_terminated ? 1 : 0;
    if (is_blank_line && dispatch(text, false, event)) return true;
  }
  return window.is_last() && dispatch(text, false, event);
}

void SseFramer::restart(std::size_t position) {
  line_ends_ = {};
  position_ = position;
  line_ = 0;
  is_mid_line_ = false;
  open_ = {};
}

void SseFramer::abandon(std::size_t size) {
  line_ends_ = {};
  is_mid_line_ = is_mid_line_ || position_ < size;
  position_ -= std::min(position_, size);
  open_ = {.is_started = true, .has_name = open_.has_name, .has_data = true, .is_abandoned = true};
}

std::size_t SseFramer::find_appended_event(std::string_view line) const {
  constexpr std::size_t kMaxFieldBytes = 128;
  if (line.size() <= kEventField.size() || line.back() == '}' || line.back() == ']') return std::string_view::npos;
  const std::size_t tail = line.size() - std::min(line.size(), kMaxFieldBytes);
  std::size_t field = line.substr(tail + 1).find(kEventField);
  if (field == std::string_view::npos) return field;
  field = tail + line.substr(tail).rfind(kEventField);
  if (!is_mid_line_ && has_free_text(line.substr(0, field))) return std::string_view::npos;
  const std::string_view name = trim_blanks(line.substr(field + kEventField.size()));
  return !name.empty() && names_.role_of(name) != EventRole::kUnknown ? field : std::string_view::npos;
}

void SseFramer::take_line(std::string_view text, std::string_view line) {
  if (std::exchange(is_mid_line_, false)) {
    extend(text, line);
  } else if (line.starts_with(kDataField) || line == "data") {
    extend(text, line);
    take_data(text, without_leading_space(line.substr(std::min(kDataField.size(), line.size()))));
  } else if (line.starts_with(kEventField) || line == "event") {
    extend(text, line);
    const std::string_view name = trim_blanks(line.substr(std::min(kEventField.size(), line.size())));
    open_.name = {static_cast<std::size_t>(name.data() - text.data()), name.size()};
    open_.has_name = true;
  } else if (!is_ignored_field(line)) {
    extend(text, line);
    take_data(text, line);
  }
}

void SseFramer::extend(std::string_view text, std::string_view line) {
  const auto begin = static_cast<std::size_t>(line.data() - text.data());
  if (!std::exchange(open_.is_started, true)) {
    open_.begin = begin;
    open_.line = line_;
  }
  open_.end = begin + line.size();
}

void SseFramer::take_data(std::string_view text, std::string_view data) {
  while (data.ends_with('\0')) data.remove_suffix(1);
  if (!std::exchange(open_.has_data, true)) {
    open_.data = {static_cast<std::size_t>(data.data() - text.data()), data.size()};
    open_.line = open_.last_data_line = line_;
  } else if (joins_data_) {
    if (!std::exchange(open_.is_joined, true)) {
      joined_.clear();
      joined_.append(text.substr(open_.data.begin, open_.data.size));
    }
    for (; open_.last_data_line < line_; ++open_.last_data_line) joined_.append('\n');
    joined_.append(data);
  }
}

bool SseFramer::dispatch(std::string_view text, bool was_cut, SseEvent& event) {
  if (!open_.is_started) return false;
  event = {open_.begin, open_.end, open_.line, text.substr(open_.name.begin, open_.name.size), std::nullopt, was_cut};
  if (open_.has_data) event.data = open_.is_joined ? joined_.view() : text.substr(open_.data.begin, open_.data.size);
  open_ = {};
  return true;
}

}  // namespace keyfold
