#include "io/kafka/message_decoder.h"

#include <fmt/core.h>

#include "io/errors.h"
#include "io/json/json_text.h"

namespace keyfold {
namespace {

JsonValue without_connect_wrapper(JsonValue value) {
  return value["schema"] && value["payload"] ? value["payload"] : value;
}

}  // namespace

MessageDecoder::MessageDecoder(const DecodeSpec& spec, const std::vector<TableSpec>& tables)
    : spec_(spec), rows_(spec.routing, tables), format_(spec.format->make_decoder(spec)) {}

void MessageDecoder::decode(std::string_view topic, std::optional<std::string_view> key,
                            std::optional<std::string_view> value, std::uint32_t line, ChunkBuilder& out) {
  out.begin_record(line);
  const std::size_t record_count = out.record_count();
  try {
    read_key(key);
    if (value) {
      put(*value, out);
    } else {
      erase(topic, out);
    }
  } catch (const BadRecord& error) {
    out.reject_record(line, fmt::format("{} (Kafka key {})", error.what(), excerpt(key.value_or("null"), 200)),
                      value.value_or(""));
  }
  if (out.record_count() == record_count) out.link_record(Link::kAlone);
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

void MessageDecoder::erase(std::string_view topic, ChunkBuilder& out) {
  // Debezium's topics are named PREFIX.SCHEMA.TABLE.
  const std::size_t dot = topic.rfind('.');
  const std::string_view schema = dot == std::string_view::npos ? "" : topic.substr(0, dot);
  RowShaper* table = rows_.table_of_tombstone(key_, schema.substr(schema.rfind('.') + 1), topic.substr(dot + 1));
  const std::optional<FieldPath>& table_from = spec_.routing.table_from;
  const bool is_undeclared = table == nullptr && table_from && table_from->find(key_).has_text();
  const bool is_erased = is_undeclared || (table != nullptr && table->erase_by_key(key_, out));
  // After a Debezium delete, which has done the work, a tombstone is only for compaction.
  if (!is_erased && !spec_.format->is_database)
    throw BadRecord("the tombstone's key does not tell which row to delete");
}

}  // namespace keyfold
