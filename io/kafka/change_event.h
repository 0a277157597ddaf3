// What a topic's reader must know of a Debezium event in order to put it in its place, without decoding its rows.
#pragma once

#include <string>

#include "io/json/json_parser.h"
#include "io/kafka/topic_reader.h"

namespace keyfold {

struct ChangeEvent {
  char op = '\0';  // NUL for anything else, such as a tombstone.
  std::string table{};
  std::string transaction{};
  std::string log_position{};  // Compared as bytes. Empty if the event has none.
  std::string source{};        // The two halves of a key change have the same.
  bool has_placeholder = false;
  std::int64_t source_time_ms = 0;  // By the database's clock.
};

[[nodiscard]] ChangeEvent peek_at_event(const rd_kafka_message_t& message, JsonParser& parser);
[[nodiscard]] JsonValue without_connect_wrapper(JsonValue value);

// Debezium sends a changed key as a delete and a create, and marks them with headers.
enum class KeyChangeHalf : std::uint8_t { kNeither, kDelete, kCreate };
[[nodiscard]] KeyChangeHalf key_change_half(const rd_kafka_message_t& message);

// A truncate goes to one partition of its topic. The others' records are before or after it by their place in the log.
struct Truncate {
  // Of the same table. Without places in the log, the records' times tell.
  [[nodiscard]] bool removes(const ChangeEvent& event, std::int64_t event_time_ms) const;

  std::string table{};  // Empty for none.
  std::string log_position{};
  std::int64_t time_ms = 0;
  std::int64_t source_time_ms = 0;
};

}  // namespace keyfold
