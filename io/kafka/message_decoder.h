// Decodes Kafka records: a row or a Debezium event under a key, or a tombstone. Owned by one worker.
#pragma once

#include <memory>
#include <optional>
#include <string_view>

#include "io/formats/format.h"
#include "io/json/json_parser.h"

namespace keyfold {

class alignas(64) MessageDecoder {
 public:
  MessageDecoder(const DecodeSpec& spec, const std::vector<TableSpec>& tables);

  // Each record is a step. A missing key or value is null.
  void decode(std::string_view topic, std::optional<std::string_view> key, std::optional<std::string_view> value,
              std::uint32_t line, ChunkBuilder& out);

 private:
  void read_key(std::optional<std::string_view> key);
  void put(std::string_view value, ChunkBuilder& out);
  void erase(std::string_view topic, ChunkBuilder& out);

  const DecodeSpec& spec_;
  JsonParser key_parser_;
  JsonParser value_parser_;
  ByteBuffer quoted_key_;
  JsonValue key_;  // An object or a string; missing for a null key.
  RowRouter rows_;
  std::unique_ptr<RecordDecoder> format_;
};

}  // namespace keyfold
