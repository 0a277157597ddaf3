// Debezium's change events, with or without Kafka Connect's schema/payload wrapper.
#include <fmt/core.h>

#include "io/errors.h"
#include "io/formats/format.h"
#include "io/json/json_text.h"
#include "io/rows/hints.h"
#include "io/rows/json_row_patcher.h"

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
};

struct EnvelopeFields {
  std::array<FieldPath, 4> event{FieldPath("op"), FieldPath("before"), FieldPath("after"), FieldPath("source")};
  std::array<FieldPath, 3> origin{FieldPath("schema"), FieldPath("table"), FieldPath("txId")};
  FieldPath payload{"payload"};
  FieldPath database{"db"};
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
    if (origin.transaction.has_text() && !event.op.equals("r")) {
      out.link_record(Link::kTagged, hash_of(origin.transaction.raw()));
    } else if (!event.op) {
      out.link_record(Link::kUnreadable);
    }
    require_object(record, "a Debezium event");
    if (!event.op) throw BadRecord("the record has no 'op', so it is not a Debezium event" + hint_about(record));
    if (RowShaper* table = table_of(event, origin, rows, out)) apply(event, *table, out);
  }

  void link_unreadable(std::string_view text, ChunkBuilder& out) override {
    constexpr std::string_view kField = R"("txId":)";
    out.link_record(Link::kUnreadable);
    const std::size_t field = text.find(kField);
    if (field == std::string_view::npos) return;
    const std::size_t begin = text.find_first_not_of(' ', field + kField.size());
    const std::size_t end = text.find_first_of(",} \r\n", begin);
    if (end != std::string_view::npos && text[begin] != 'n') {
      out.link_record(Link::kTagged, hash_of(text.substr(begin, end - begin)));
    }
  }

 private:
  [[nodiscard]] Event read_event(JsonValue record) const {
    const auto [op, before, after, source] = find_fields(record, fields_.event);
    return {op, before, after, source};
  }

  [[nodiscard]] Origin read_origin(JsonValue source) const {
    const auto [schema, table, transaction] = find_fields(source, fields_.origin);
    return {schema, table, transaction};
  }

  // Dumps of a connector's topics often hold these too.
  static bool skip_housekeeping(JsonValue record, ChunkBuilder& out) {
    if (record["status"].equals("BEGIN")) return true;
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
    // MySQL has databases where PostgreSQL has schemas.
    const JsonValue schema = origin.schema.is_string() ? origin.schema : fields_.database.find(event.source);
    return rows.table_named(schema.is_string() ? schema.text(schema_) : "", origin.table.text(table_), out);
  }

  static void apply(const Event& event, RowShaper& table, ChunkBuilder& out) {
    const std::string_view op = event.op.raw();
    if (op == R"("u")" || op == R"("c")" || op == R"("r")") {
      require_object(event.after, "'after'");
      const bool has_moved = table.erase_old_key(event.before, event.after, out);
      if (has_placeholder(event.after)) {
        // A connector sends a changed key as a delete and then a create, which may hold placeholders.
        out.patch(table.table(), table.shape(event.after), PartialRow::kHasPlaceholders, has_moved || op == R"("c")");
      } else {
        table.put(event.after, out);
      }
    } else if (op == R"("d")") {
      if (!event.before.is_object() && table.erase_by_default_key(out)) return;
      require_object(event.before, "a delete's 'before'");
      table.erase(event.before, out);
    } else if (op == R"("t")") {
      out.begin_reset(table.table());
      out.end_reset(table.table());
    } else {
      throw BadRecord(fmt::format("unknown 'op' {}; expected c, r, u, d, t or m", excerpt(op)));
    }
  }

  const DecodeSpec& spec_;
  const EnvelopeFields& fields_ = envelope_fields();
  std::string schema_;
  std::string table_;
};

}  // namespace

std::unique_ptr<RecordDecoder> make_debezium_decoder(const DecodeSpec& spec) {
  return std::make_unique<DebeziumDecoder>(spec);
}

}  // namespace keyfold
