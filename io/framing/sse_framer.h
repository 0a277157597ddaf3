// Finds the events in a server-sent event stream, or in a capture of one.
//
// It follows the WHATWG rules, and is looser in three ways that captures need: a line that is not a
// field is data; an `event:` line ends an event that has a name and data; and a line that ends in
// `event: NAME`, for a name we know, was cut there and appended to. No line of valid JSON ends so.
// A comment or an id may, so those are never taken for cut.
#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "engine/core/byte_buffer.h"
#include "io/framing/cutter.h"
#include "io/framing/lines.h"

namespace keyfold {

enum class EventRole : std::uint8_t { kUpsert, kErase, kReset, kError, kUnknown };

class EventNames {
 public:
  EventNames();
  // Overrides an earlier role of the same name.
  void add(std::string name, EventRole role);
  [[nodiscard]] EventRole role_of(std::string_view name) const;
  [[nodiscard]] const std::vector<std::pair<std::string, EventRole>>& roles() const { return roles_; }

 private:
  std::vector<std::pair<std::string, EventRole>> roles_;
};

struct SseEvent {
  std::size_t begin = 0;
  std::size_t end = 0;
  std::uint32_t line = 0;  // Of its first data, from 0.
  std::string_view name;
  std::optional<std::string_view> data;  // Its lines keep their distance, so that errors can be placed.
  bool was_cut = false;
};

class SseFramer {
 public:
  // Without `joins_data`, an event's data is only its first line.
  SseFramer(const EventNames& names, bool joins_data) : names_(names), joins_data_(joins_data) {}

  // False if the window ends first; call again once it has grown. The event is valid until then.
  [[nodiscard]] bool next(const Window& window, SseEvent& event);

  // The bytes before this belong to no unfinished event.
  [[nodiscard]] std::size_t consumed() const { return open_.is_started ? open_.begin : position_; }
  [[nodiscard]] std::uint32_t line() const { return line_; }
  [[nodiscard]] bool is_abandoned() const { return open_.is_abandoned; }
  // Forgets any unfinished event, and goes on from `position` as line 0.
  void restart(std::size_t position);
  void abandon(std::size_t size);

 private:
  // Offsets, because the window may move as it grows.
  struct Span {
    std::size_t begin = 0;
    std::size_t size = 0;
  };
  struct OpenEvent {
    std::size_t begin = 0;
    std::size_t end = 0;
    std::uint32_t line = 0;
    std::uint32_t last_data_line = 0;
    Span name;
    Span data;
    bool is_started = false;
    bool has_name = false;
    bool has_data = false;
    bool is_joined = false;
    bool is_abandoned = false;
  };

  [[nodiscard]] std::size_t find_appended_event(std::string_view line) const;
  void take_line(std::string_view text, std::string_view line);
  void take_data(std::string_view text, std::string_view data);
  void extend(std::string_view text, std::string_view line);
  bool dispatch(std::string_view text, bool was_cut, SseEvent& event);

  const EventNames& names_;
  bool joins_data_;
  LineEndFinder line_ends_;
  std::size_t position_ = 0;
  std::uint32_t line_ = 0;
  bool is_mid_line_ = false;
  OpenEvent open_;
  ByteBuffer joined_;
};

}  // namespace keyfold
