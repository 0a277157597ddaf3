#include "io/kafka/message_decoder.h"

#include <fmt/core.h>

#include "io/errors.h"
#include "io/json/json_text.h"
#include "io/rows/hints.h"

namespace keyfold {
namespace {

EventParts parts_to_decode(const DecodeSpec& spec) {
  if (!spec.format->is_database) return kWholeRecord;
  return kEventRows | kEventOrigin | (spec.drops_replays_by_key() ? kEventPosition : 0);
}

}  // namespace

MessageDecoder::MessageDecoder(const DecodeSpec& spec, const std::vector<TableSpec>& tables)
    : spec_(spec),
      parts_(parts_to_decode(spec)),
      rows_(spec.routing, tables),
      format_(spec.unwraps ? make_flattened_decoder(spec) : spec.format->make_decoder(spec)) {}

void MessageDecoder::start(std::string_view topic, const std::set<std::uint32_t>& known_tables) {
  topic_ = topic;
  known_tables_ = &known_tables;
}

void MessageDecoder::decode(std::optional<Payload> key, std::optional<Payload> value, ChunkBuilder& out) {
  const std::size_t record_count = out.record_count();
  try {
    rows_.key_encoding() = rows_.value_encoding() = {};
    key_ = {};
    if (key) key_ = keys_.read_key(*key, rows_.key_encoding());
    rows_.set_default_key(key_);
    const JsonValue record = value ? values_.read_value(*value, parts_, rows_.value_encoding()) : JsonValue();
    // Older converters put even a tombstone in a wrapper.
    if (!record || (record.is_null() && spec_.unwraps)) {
      erase(out);
    } else {
      put(record, out);
    }
  } catch (const BadRecord& error) {
    const std::string_view written_key = key ? key->bytes : "null";
    const std::string_view shown_key = key && key_ && key->is_framed() ? key_.raw() : written_key;
    out.reject_record(out.record_line(), fmt::format("{} (Kafka key {})", error.what(), excerpt(shown_key, 200)),
                      value ? value->bytes : "");
  }
  if (spec_.reads_own_partitions && out.chunk().dropped_count(spec_.routing.table.value_or(0)) > 0) {
    throw std::runtime_error(
        fmt::format("topic {} looked partitioned like the output, but its key {} is in another slice's partition. Set "
                    "all_partitions = true on its source, stop the cluster, and start it with --migrate",
                    topic_, excerpt(key ? key->bytes : "null", 200)));
  }
  if (value && keeps_texts_ && out.record_count() == record_count) out.keep_record_text(value->bytes);
}

void MessageDecoder::put(JsonValue record, ChunkBuilder& out) {
  if (spec_.is_from_connect()) {
    format_->decode(record, rows_, out);
    return;
  }
  require_object(record);
  if (const std::string_view warning = out.record_count() == 1 ? warning_about_plain_row(record) : ""; !warning.empty())
    out.add_notice(out.record_line(), NoticeKind::kWarnOnce, warning);
  RowShaper* table = rows_.table_of(record, out);
  if (table == nullptr) return;
  RowChange change{.kind = RowChange::Kind::kSnapshot, .new_row = record, .message_key = key_};
  record_rows_.decode(change, rows_, *table, out);
  table->put(change.new_row, out);
}

JsonValue MessageDecoder::decoded_key(RowShaper& table, ChunkBuilder& out) {
  RowChange change{.kind = RowChange::Kind::kDelete, .message_key = key_};
  record_rows_.decode(change, rows_, table, out);
  return change.message_key;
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
  if (is_database || (spec_.unwraps && table != nullptr && key_)) {
    if (table != nullptr) erase_changed_row(*table, out);
    return;
  }
  const bool is_undeclared = table == nullptr && table_from && table_from->find(key_).has_text();
  if (!is_undeclared && (table == nullptr || !table->erase_by_key(decoded_key(*table, out), out)))
    throw BadRecord("the tombstone's key does not tell which row to delete");
}

// Its delete event has been compacted away, or it would have been screened out. Nothing tells whether a key like
// MongoDB's is one, so both rows are erased, of which only one can exist.
void MessageDecoder::erase_changed_row(RowShaper& table, ChunkBuilder& out) {
  if (!key_) return;
  erase_changed_row(decoded_key(table, out), table, out);
  const JsonValue document_key = document_keys_.read_key(key_);
  if (!document_key || (!table.has_given_key() && table.old_key_in(key_))) return;
  table.set_default_key(document_key);
  erase_changed_row(document_key, table, out);
}

void MessageDecoder::erase_changed_row(JsonValue key, RowShaper& table, ChunkBuilder& out) {
  if (table.erase_by_key(key, out)) return;
  if (!key.is_object()) throw BadRecord("the tombstone's key does not tell which row to delete");
  changes_.write({.kind = RowChange::Kind::kDelete, .message_key = key}, table, out);
}

}  // namespace keyfold
