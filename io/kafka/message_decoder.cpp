#include "io/kafka/message_decoder.h"

#include <fmt/core.h>

#include "io/errors.h"
#include "io/json/json_text.h"
#include "io/kafka/change_event.h"

namespace keyfold {

MessageDecoder::MessageDecoder(const DecodeSpec& spec, const std::vector<TableSpec>& tables)
    : spec_(spec), table_count_(tables.size()), rows_(spec.routing, tables), format_(spec.format->make_decoder(spec)) {}

void MessageDecoder::start(std::string_view topic, const std::set<std::uint32_t>& known_tables) {
  topic_ = topic;
  known_tables_ = &known_tables;
}

void MessageDecoder::decode(std::optional<std::string_view> key, std::optional<std::string_view> value,
                            ChunkBuilder& out) {
  try {
    read_key(key);
    if (value) {
      put(*value, out);
    } else {
      erase(out);
    }
  } catch (const BadRecord& error) {
    out.reject_record(out.record_line(),
                      fmt::format("{} (Kafka key {})", error.what(), excerpt(key.value_or("null"), 200)),
                      value.value_or(""));
  }
}

void MessageDecoder::read_key(std::optional<std::string_view> key) {
  key_ = {};
  if (key && key->starts_with('{')) key_ = without_connect_wrapper(key_parser_.parse(*key));
  if (key && !key_) {
    if (!is_valid_utf8(*key))
      throw BadRecord("the Kafka key is not text; keys in Avro or another binary form cannot be read");
    quoted_key_.clear();
    append_quoted(quoted_key_, *key);
    key_ = key_parser_.parse(quoted_key_.view());
  }
  rows_.set_default_key(key_);
}

void MessageDecoder::put(std::string_view value, ChunkBuilder& out) {
  if (value.size() > spec_.max_record_bytes) throw BadRecord(describe_over_limit(spec_));
  if (value.starts_with('\0'))
    throw BadRecord("the value is not JSON; it looks like Avro or Protobuf from a schema registry");
  const JsonValue record = value_parser_.parse_or_throw(value);
  if (spec_.format->is_database) {
    format_->decode(record, rows_, out);
  } else {
    require_object(record);
    rows_.put_rows(record, out);
  }
}

void MessageDecoder::erase(ChunkBuilder& out) {
  const std::optional<FieldPath>& table_from = spec_.routing.table_from;
  const bool is_database = spec_.format->is_database;
  // Compaction takes one Kafka key for one row, so it does not matter if the topic has fed several tables.
  if (is_database && !spec_.routing.table && !known_tables_->empty()) {
    for (const std::uint32_t table : *known_tables_) erase_changed_row(rows_.table(table), out);
    return;
  }
  // Debezium's topics are named PREFIX.SCHEMA.TABLE.
  const std::size_t dot = topic_.rfind('.');
  const std::string_view schema = dot == std::string_view::npos ? "" : topic_.substr(0, dot);
  RowShaper* table = rows_.table_of_tombstone(key_, schema.substr(schema.rfind('.') + 1), topic_.substr(dot + 1));
  if (is_database) {
    if (table != nullptr) erase_changed_row(*table, out);
    return;
  }
  const bool is_undeclared = table == nullptr && table_from && table_from->find(key_).has_text();
  if (!is_undeclared && (table == nullptr || !table->erase_by_key(key_, out)))
    throw BadRecord("the tombstone's key does not tell which row to delete");
}

// Its delete event has been compacted away, or it would have been screened out.
void MessageDecoder::erase_changed_row(RowShaper& table, ChunkBuilder& out) {
  if (!key_ || table.erase_by_key(key_, out)) return;
  if (!key_.is_object()) throw BadRecord("the tombstone's key does not tell which row to delete");
  changes_.write({.kind = RowChange::Kind::kDelete, .message_key = key_}, table, out);
}

}  // namespace keyfold
