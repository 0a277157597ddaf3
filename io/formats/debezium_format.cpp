// Debezium's change events, with or without Kafka Connect's schema/payload wrapper.
#include <fmt/core.h>

#include "io/errors.h"
#include "io/formats/format.h"
#include "io/json/json_text.h"
#include "io/rows/change_writer.h"
#include "io/rows/hints.h"
#include "io/rows/json_row_patcher.h"
#include "io/rows/old_row.h"

namespace keyfold {
namespace {

struct Event {
  JsonValue op;
  JsonValue before;
  JsonValue after;
  JsonValue source;
};

struct Origin {
  JsonValue schema;
  JsonValue table;
  JsonValue transaction;
  JsonValue database;
};

struct EnvelopeFields {
  std::array<FieldPath, 4> event{FieldPath("op"), FieldPath("before"), FieldPath("after"), FieldPath("source")};
  std::array<FieldPath, 4> origin{FieldPath("schema"), FieldPath("table"), FieldPath("txId"), FieldPath("db")};
  FieldPath payload{"payload"};
  FieldPath transaction_id{"transaction.id"};
};

// One for all workers: a layout has few places to remember fields in, and picks them by a path's number.
const EnvelopeFields& envelope_fields() {
  static const EnvelopeFields fields;
  return fields;
}

// With a layout each field is a look-up; without one, a single pass finds them all.
template <std::size_t kCount>
std::array<JsonValue, kCount> find_fields(JsonValue object, const std::array<FieldPath, kCount>& names) {
  std::array<JsonValue, kCount> found;
  if (object.has_layout()) {
    for (std::size_t index = 0; index < kCount; ++index) found[index] = names[index].find(object);
    return found;
  }
  std::string scratch;
  for (const auto [name, value] : object.members()) {
    const std::string_view text = name.text(scratch);
    for (std::size_t index = 0; index < kCount; ++index) {
      if (text == names[index].text()) found[index] = value;
    }
  }
  return found;
}

// PostgreSQL's `transaction.id` is "txId:lsn", and its second half differs within a transaction.
std::uint64_t tag_of(std::string_view id) {
  const std::size_t colon = id.starts_with('"') ? id.find_first_not_of("0123456789", 1) : 0;
  const bool has_lsn = colon > 1 && colon != std::string_view::npos && id[colon] == ':';
  return hash_of(has_lsn ? id.substr(1, colon - 1) : id);
}

// The value after `field` in text that is not JSON. Empty if it is null, missing or cut short.
std::string_view value_after(std::string_view text, std::string_view field) {
  const std::size_t place = text.find(field);
  if (place == std::string_view::npos) return {};
  text.remove_prefix(std::min(text.find_first_not_of(' ', place + field.size()), text.size()));
  const std::size_t end = text.starts_with('"') ? text.find('"', 1) : text.find_first_of(",} \r\n");
  if (end == std::string_view::npos || text.starts_with('n')) return {};
  return text.substr(0, text.starts_with('"') ? end + 1 : end);
}

bool is_heartbeat(JsonValue record) {
  for (const auto [name, value] : record.members()) {
    if (!name.raw().starts_with("\"ts_") || !value.is_number()) return false;
  }
  return static_cast<bool>(record["ts_ms"]);
}

class DebeziumDecoder final : public RecordDecoder {
 public:
  explicit DebeziumDecoder(const DecodeSpec& spec) : spec_(spec) {}

  void decode(JsonValue record, RowRouter& rows, ChunkBuilder& out) override {
    Event event = read_event(record);
    if (const JsonValue payload = event.op ? JsonValue() : fields_.payload.find(record)) {
      record = payload;
      event = read_event(record);
    }
    if (!event.op && record["status"].equals("END")) {
      out.link_record(Link::kCommit);  // Lets a followed file's last transaction through without waiting for the next.
      return;
    }
    if (record.is_null() || event.op.equals("m") || (!event.op && skip_housekeeping(record, out))) {
      out.cancel_record();
      return;
    }

    const Origin origin = read_origin(event.source);
    const JsonValue transaction =
        origin.transaction.has_text() ? origin.transaction : fields_.transaction_id.find(record);
    if (transaction.has_text() && !event.op.equals("r")) {
      out.link_record(Link::kTagged, tag_of(transaction.raw()));
    } else if (!event.op) {
      out.link_record(Link::kUnreadable);
    }
    require_object(record, "a Debezium event");
    if (!event.op) throw BadRecord("the record has no 'op', so it is not a Debezium event" + hint_about(record));
    if (RowShaper* table = table_of(event, origin, rows, out)) apply(event, rows.message_key(), *table, out);
  }

  void link_unreadable(std::string_view text, ChunkBuilder& out) override {
    std::string_view id = value_after(text, R"("txId":)");
    if (id.empty()) id = value_after(text, R"("transaction":{"id":)");
    id.empty() ? out.link_record(Link::kUnreadable) : out.link_record(Link::kTagged, tag_of(id));
  }

 private:
  [[nodiscard]] Event read_event(JsonValue record) const {
    const auto [op, before, after, source] = find_fields(record, fields_.event);
    return {op, before, after, source};
  }

  [[nodiscard]] Origin read_origin(JsonValue source) const {
    const auto [schema, table, transaction, database] = find_fields(source, fields_.origin);
    return {schema, table, transaction, database};
  }

  // Dumps of a connector's topics often hold these too.
  static bool skip_housekeeping(JsonValue record, ChunkBuilder& out) {
    if (record["status"].equals("BEGIN") || is_heartbeat(record)) return true;
    if (!record["ddl"]) return false;
    out.add_notice(out.record_line(), NoticeKind::kWarnOnce, "ignoring schema changes");
    return true;
  }

  RowShaper* table_of(const Event& event, const Origin& origin, RowRouter& rows, ChunkBuilder& out) {
    if (spec_.routing.table_from) return rows.table_of(event.after.is_object() ? event.after : event.before, out);
    if (!origin.table.is_string()) {
      if (!spec_.routing.table) throw BadRecord("the event has no 'source.table'; give the source a `table`");
      return rows.table_of(event.after, out);
    }
    const std::string_view database = origin.database.is_string() ? origin.database.text(database_) : "";
    const std::string_view table = origin.table.text(table_);
    // MySQL has databases where PostgreSQL has schemas.
    return rows.table_named(origin.schema.is_string() ? TableName{database, origin.schema.text(schema_), table}
                                                      : TableName{"", database, table},
                            out);
  }

  void apply(const Event& event, JsonValue message_key, RowShaper& table, ChunkBuilder& out) {
    using Kind = RowChange::Kind;
    const std::string_view op = event.op.raw();
    RowChange change{Kind::kDelete, event.before, {}, message_key, {}, true};
    if (op == R"("u")" || op == R"("c")" || op == R"("r")") {
      require_object(event.after, "'after'");
      change.kind = op[1] == 'c' ? Kind::kInsert : Kind::kSnapshot;
      if (op[1] == 'u' || event.before.is_object()) change.kind = Kind::kUpdate;
      change.new_row = event.after;
      if (has_placeholder(event.after)) fill_from_old_row(change);
      changes_.write(change, table, out);
    } else if (op == R"("d")") {
      changes_.write(change, table, out);
    } else if (op == R"("t")") {
      out.begin_reset(table.table());
      out.end_reset(table.table());
    } else {
      throw BadRecord(fmt::format("unknown 'op' {}; expected c, r, u, d, t or m", excerpt(op)));
    }
  }

  void fill_from_old_row(RowChange& change) {
    change.partial = PartialRow::kHasPlaceholders;
    if (!change.old_row.is_object()) return;
    filled_.clear();
    if (fill_placeholders(filled_, change.new_row, change.old_row, true)) change.partial.reset();
    filled_.append('}');
    change.new_row = filled_parser_.parse_or_throw(filled_.view());
  }

  const DecodeSpec& spec_;
  const EnvelopeFields& fields_ = envelope_fields();
  ChangeWriter changes_;
  ByteBuffer filled_;
  JsonParser filled_parser_;
  std::string database_;
  std::string schema_;
  std::string table_;
};

}  // namespace

std::unique_ptr<RecordDecoder> make_debezium_decoder(const DecodeSpec& spec) {
  return std::make_unique<DebeziumDecoder>(spec);
}

}  // namespace keyfold
