// Applies one table's settings to input rows, and hands them to the engine. Owned by one worker.
#pragma once

#include <memory>
#include <string>
#include <string_view>
#include <vector>

#include "engine/core/byte_buffer.h"
#include "engine/steps/chunk_builder.h"
#include "io/json/json_parser.h"
#include "io/rows/named_fields.h"
#include "io/rows/row_key.h"
#include "io/rows/row_placer.h"
#include "io/rows/stamp_reader.h"
#include "io/rows/table_spec.h"

namespace keyfold {

[[noreturn]] void reject_non_object(JsonValue row, std::string_view what);
// Throws BadRecord unless `row` is an object.
inline void require_object(JsonValue row, std::string_view what = "a row") {
  if (!row.is_object()) reject_non_object(row, what);
}

[[nodiscard]] std::string describe_too_large(std::string_view key, std::size_t value_size, std::size_t limit_bytes);

class RowShaper {
 public:
  RowShaper(const TableSpec& spec, std::uint32_t table);

  [[nodiscard]] const TableSpec& spec() const { return spec_; }
  [[nodiscard]] std::uint32_t table() const { return table_; }

  // The key that came beside the next rows, as a Kafka record's does. It is used unless the table declares one.
  void set_default_key(JsonValue key) { default_key_ = spec_.has_default_key() ? key : JsonValue(); }
  [[nodiscard]] bool has_given_key() const { return static_cast<bool>(default_key_); }

  // All of these throw BadRecord.
  void put(JsonValue row, ChunkBuilder& out);
  void put(JsonValue original, const RowKey& key, ChunkBuilder& out);
  void erase(JsonValue row, ChunkBuilder& out);
  // Each of these two is valid until its next call. The second is nothing if the row lacks a key field.
  [[nodiscard]] std::string_view key_of(JsonValue row);
  [[nodiscard]] std::optional<std::string_view> old_key_in(JsonValue row);
  // Of a change log's row. Nothing for one that only other slices store.
  [[nodiscard]] Row shape(JsonValue row);
  // The same for a row that has had this key. `parser` is not the row's.
  [[nodiscard]] Row shape_again(JsonValue row, Key key, JsonParser& parser);
  // False if the key does not say which row is meant.
  [[nodiscard]] bool erase_by_key(JsonValue key, ChunkBuilder& out);
  // Null unless the table has `newest_by` or `time`. Valid until the next call.
  [[nodiscard]] const Stamp* stamp_of(JsonValue row, StampReader::Subject subject, ChunkBuilder& out) {
    return stamps_ ? &stamps_->read(row, subject, out) : nullptr;
  }
  // The same for a row that is to be put.
  [[nodiscard]] const Stamp* stamp_of(JsonValue row, ChunkBuilder& out);

 private:
  [[nodiscard]] bool is_dropped(JsonValue row, JsonValue own) const { return row && !own && spec_.share.drops_others; }
  [[nodiscard]] bool is_projected() const { return spec_.keep || !spec_.drop.empty(); }
  [[nodiscard]] bool is_sent_as_written(JsonValue row) const { return !is_projected() && row.is_minified(); }
  void read_key(JsonValue row);
  [[nodiscard]] Row shape(JsonValue original, const RowKey& key, JsonValue row);
  // The row as joins and the output see it. Missing if it is hidden.
  [[nodiscard]] JsonValue shown(JsonValue original);
  // The same for such a row, which is hidden too if only other slices need it.
  [[nodiscard]] JsonValue placed(JsonValue row, const RowKey& key) {
    return !placer_ || !row || placer_->place(row, key) ? row : JsonValue();
  }
  [[nodiscard]] JsonValue transform(JsonValue row);
  [[nodiscard]] bool qualifies(JsonValue row);
  [[nodiscard]] bool matches(JsonValue row, const Filter& filter);
  void append_value(ByteBuffer& out, JsonValue row, const std::vector<std::string>& replaced) const;
  // `row` may be missing. Its value is its text, or else the start of `part_bytes_`.
  void append_scans(JsonValue row, const RowKey& key, bool is_value_in_place, std::size_t* end);
  void append_original(JsonValue original, JsonValue row);
  void put_to_feed(JsonValue row, const RowKey& key, ChunkBuilder& out);
  void append_part(const PartSpec& part, JsonValue row, const RowKey& key);
  void append_match(const std::vector<FieldPath>& paths, JsonValue row);

  const TableSpec& spec_;
  std::uint32_t table_;
  JsonValue default_key_;
  RowKey key_;
  RowKey old_key_;
  std::string scratch_;
  std::string quoted_key_;
  ByteBuffer part_bytes_;
  std::vector<std::size_t> part_ends_;
  std::vector<std::unique_ptr<RowScanner>> scanners_;
  std::string scanned_value_;
  std::unique_ptr<StampReader> stamps_;
  std::unique_ptr<RowPlacer> placer_;
  FieldLookout lookout_{spec_.sightings.get()};

  std::string transformed_;
  std::unique_ptr<JsonParser> transformed_parser_;
};

}  // namespace keyfold
