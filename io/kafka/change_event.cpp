#include "io/kafka/change_event.h"

#include <fmt/core.h>

#include <charconv>

#include "io/rows/old_row.h"

namespace keyfold {
namespace {

std::string sortable_text(JsonValue value) {
  std::string scratch;
  return value.has_text() ? fmt::format("{:0>32}", value.text(scratch)) : "";
}

// PostgreSQL's `lsn` is not in commit order, but its `sequence` is: the last commit, and then that `lsn`.
std::string log_position_of(JsonValue source) {
  if (source["file"].has_text())
    return sortable_text(source["file"]) + sortable_text(source["pos"]) + sortable_text(source["row"]);
  const std::string lsn = sortable_text(source["lsn"]);
  std::string scratch;
  JsonParser parser;
  const JsonValue sequence =
      source["sequence"].is_string() ? parser.parse(source["sequence"].text(scratch)) : JsonValue();
  const std::string last_commit = sequence.elements().empty() ? "" : sortable_text(*sequence.elements());
  return (last_commit.empty() ? lsn : last_commit) + lsn;
}

}  // namespace

JsonValue without_connect_wrapper(JsonValue value) {
  return value["schema"] && value["payload"] ? value["payload"] : value;
}

ChangeEvent peek_at_event(const rd_kafka_message_t& message, JsonParser& parser) {
  if (message.payload == nullptr) return {};
  const JsonValue event = without_connect_wrapper(parser.parse(value_of(message)));
  const JsonValue source = event["source"];
  if (!event["op"].is_string() || !source.is_object()) return {};
  const auto raw = [source](std::string_view name) { return std::string(source[name] ? source[name].raw() : ""); };
  const std::string time = raw("ts_ms");
  std::int64_t source_time_ms = 0;
  std::from_chars(time.data(), time.data() + time.size(), source_time_ms);
  return {event["op"].raw()[1],
          raw("db") + '.' + raw("schema") + '.' + raw("table"),
          raw("txId"),
          log_position_of(source),
          std::string(source.raw()),
          has_placeholder(event["after"]),
          source_time_ms};
}

KeyChangeHalf key_change_half(const rd_kafka_message_t& message) {
  rd_kafka_headers_t* headers = nullptr;
  if (message.payload == nullptr || rd_kafka_message_headers(&message, &headers) != RD_KAFKA_RESP_ERR_NO_ERROR)
    return KeyChangeHalf::kNeither;
  const auto has = [headers](const char* name) {
    const void* value = nullptr;
    std::size_t size = 0;
    return rd_kafka_header_get_last(headers, name, &value, &size) == RD_KAFKA_RESP_ERR_NO_ERROR;
  };
  if (has("__debezium.newkey")) return KeyChangeHalf::kDelete;
  return has("__debezium.oldkey") ? KeyChangeHalf::kCreate : KeyChangeHalf::kNeither;
}

bool Truncate::removes(const ChangeEvent& event, std::int64_t event_time_ms) const {
  // What is later by both clocks, or much later by one, may have a lower position in another log, as after a failover.
  constexpr std::int64_t kMaxDelayMs = 60'000;
  if (event_time_ms > time_ms + kMaxDelayMs) return false;
  if (event_time_ms > time_ms && event.source_time_ms > source_time_ms) return false;
  if (log_position.empty() || event.log_position.empty()) return event_time_ms < time_ms;
  return event.op == 't' ? event.log_position <= log_position : event.log_position < log_position;
}

}  // namespace keyfold
