// The input formats. To add one whose records are JSON values, write its RecordDecoder in one file
// and list it here and in format.cpp.
#pragma once

#include <cstdint>
#include <memory>
#include <optional>
#include <span>
#include <string>
#include <string_view>
#include <vector>

#include "engine/steps/chunk_builder.h"
#include "io/framing/sse_framer.h"
#include "io/rows/row_router.h"

namespace keyfold {

class CellReader;
struct Format;
class SchemaCache;

// Of Kafka keys that do not tell their own.
enum class KeyEncoding : std::uint8_t { kAuto, kInt32, kInt64 };
// What to do about the changes that a connector sends again after a restart.
enum class Replays : std::uint8_t { kApply, kDrop };

// How one source's input is to be understood.
struct DecodeSpec {
  const Format* format = nullptr;
  Routing routing;
  std::vector<FieldPath> records;
  bool snapshots = false;
  EventNames events;
  std::optional<bool> decodes;  // Logical types. Without it, only Avro's and Protobuf's are.
  bool unwraps = false;
  KeyEncoding key_encoding = KeyEncoding::kAuto;
  Replays replays = Replays::kApply;
  std::string transaction_topic;
  std::shared_ptr<SchemaCache> schemas;                                                // Null without a registry.
  std::unique_ptr<CellReader> (*make_cell_reader)(const std::string& type) = nullptr;  // For CSV.
  std::size_t max_record_bytes = std::size_t{256} << 20;
  bool has_dead_letter_file = false;
  bool reads_own_partitions = false;  // Of a topic, which must then hold no key of another slice.

  // Whether its records may have Connect's wrapper, and may be partial.
  [[nodiscard]] bool is_from_connect() const;
  // With a transaction topic, that tells which changes are replays.
  [[nodiscard]] bool drops_replays_by_key() const { return replays == Replays::kDrop && transaction_topic.empty(); }
  // Otherwise a top-level array is one snapshot.
  [[nodiscard]] bool splits_arrays() const { return !snapshots || !records.empty(); }
};

[[nodiscard]] std::string describe_over_limit(const DecodeSpec& spec);

// Says what one valid JSON record does. Owned by one worker.
class RecordDecoder {
 public:
  virtual ~RecordDecoder() = default;
  // Adds to the chunk's current record, or cancels it. Throws BadRecord.
  virtual void decode(JsonValue record, RowRouter& rows, ChunkBuilder& out) = 0;
  // Links a record that could not be parsed to its transaction, as far as its text tells.
  virtual void link_unreadable(std::string_view /*text*/, ChunkBuilder& /*out*/) {}
};

// Saved with a file's position, so add only at the end.
enum class Framing : std::uint8_t { kByContent, kJson, kSse, kCsv, kAvro };

struct Format {
  std::string_view name;
  Framing framing;
  // Its records name their tables, come in transactions, and may be partial.
  bool is_database;
  std::unique_ptr<RecordDecoder> (*make_decoder)(const DecodeSpec& spec);
};

[[nodiscard]] std::span<const Format> all_formats();
// Null if there is none.
[[nodiscard]] const Format* find_format(std::string_view name);

[[nodiscard]] std::unique_ptr<RecordDecoder> make_json_decoder(const DecodeSpec& spec);
[[nodiscard]] std::unique_ptr<RecordDecoder> make_upsert_decoder(const DecodeSpec& spec);
[[nodiscard]] std::unique_ptr<RecordDecoder> make_debezium_decoder(const DecodeSpec& spec);
[[nodiscard]] std::unique_ptr<RecordDecoder> make_flattened_decoder(const DecodeSpec& spec);
[[nodiscard]] std::unique_ptr<RecordDecoder> make_wal2json_decoder(const DecodeSpec& spec);
[[nodiscard]] std::unique_ptr<RecordDecoder> make_maxwell_decoder(const DecodeSpec& spec);
[[nodiscard]] std::unique_ptr<RecordDecoder> make_canal_decoder(const DecodeSpec& spec);

}  // namespace keyfold
