// Decodes Kafka records: a row or a Debezium event under a key, or a tombstone. Owned by one worker.
#pragma once

#include <memory>
#include <optional>
#include <set>
#include <string_view>

#include "io/formats/format.h"
#include "io/json/json_parser.h"
#include "io/rows/change_writer.h"

namespace keyfold {

class alignas(64) MessageDecoder {
 public:
  MessageDecoder(const DecodeSpec& spec, const std::vector<TableSpec>& tables);

  // For each chunk. `known_tables` are those that the topic's earlier records went to. Both must outlast the chunk.
  void start(std::string_view topic, const std::set<std::uint32_t>& known_tables);
  // Adds to the chunk's current record, or cancels it. A missing key or value is null.
  void decode(std::optional<std::string_view> key, std::optional<std::string_view> value, ChunkBuilder& out);
  [[nodiscard]] std::size_t table_count() const { return table_count_; }

 private:
  void read_key(std::optional<std::string_view> key);
  void put(std::string_view value, ChunkBuilder& out);
  void erase(ChunkBuilder& out);
  void erase_changed_row(RowShaper& table, ChunkBuilder& out);

  const DecodeSpec& spec_;
  std::size_t table_count_;
  std::string_view topic_;
  const std::set<std::uint32_t>* known_tables_ = nullptr;
  ChangeWriter changes_;
  JsonParser key_parser_;
  JsonParser value_parser_;
  ByteBuffer quoted_key_;
  JsonValue key_;  // An object or a string; missing for a null key.
  RowRouter rows_;
  std::unique_ptr<RecordDecoder> format_;
};

}  // namespace keyfold
