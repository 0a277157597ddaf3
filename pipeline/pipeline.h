// A pipeline as its user described it: in a file, with flags, or through the C++ API.
//
// It has been checked by itself, and tables are referred to by index. Nothing in it comes from a server.
#pragma once

#include <cstdint>
#include <filesystem>
#include <functional>
#include <memory>
#include <optional>
#include <string>
#include <vector>

#include "engine/plan.h"
#include "io/formats/format.h"
#include "io/http/url.h"
#include "io/kafka/settings.h"
#include "io/postgres/settings.h"
#include "io/registry/settings.h"
#include "io/rows/table_spec.h"
#include "io/sources/source_context.h"
#include "query/encodings/view_encoder.h"
#include "query/query.h"

namespace keyfold {

using MakeSource = std::function<std::unique_ptr<Source>(const SourceContext&)>;

struct SourceConfig {
  std::string name;
  std::vector<std::string> files;
  std::string sql;
  std::optional<Url> url;
  std::vector<std::string> headers;
  std::vector<std::string> topics;  // One that starts with ^ is a pattern.
  KafkaSettings kafka;              // Where they are, if that is another cluster than the pipeline's.
  bool reads_all_partitions = false;
  std::optional<PgAddress> postgres;
  std::string slot;  // These two are empty for the pipeline's own name.
  std::string publication;
  MakeSource make_custom;  // A program's own.
  std::optional<std::chrono::milliseconds> heartbeat;
  DecodeSpec decode{.format = find_format("auto")};

  // Whether its rows say which table they belong to.
  [[nodiscard]] bool names_tables() const { return !sql.empty() || postgres || decode.format->is_database; }
  [[nodiscard]] bool has_partial_rows() const { return postgres || decode.format->is_database || decode.unwraps; }
  [[nodiscard]] bool may_feed(std::uint32_t table) const { return decode.routing.table.value_or(table) == table; }
  [[nodiscard]] bool reads_a_pipe() const {
    return std::ranges::any_of(files, [](const std::string& path) {
      return path == "-" || std::filesystem::is_fifo(path) || std::filesystem::is_character_file(path);
    });
  }
  // Whether the keys of the table's rows come with its records, rather than from their fields.
  [[nodiscard]] bool brings_keys(const TableSettings& table) const {
    return topics.empty() ? decode.format->name == "upsert" : table.has_default_key();
  }
};

struct JoinConfig {
  std::string name;
  std::uint32_t table = 0;
  std::vector<FieldPath> field;
  std::vector<FieldPath> parent_field;
  std::vector<FieldPath> order_by;
  bool many = false;
  bool required = false;
  std::vector<JoinConfig> joins;
};

struct QueriedTable : query::TableMention {
  std::uint32_t table = 0;
};

struct QueryConfig {
  query::QueryText text;
  std::vector<std::string> key;
  std::optional<KeyFormat> key_format;
  std::string key_separator;
  bool prefers_text_key = false;  // Without a key_format, a key of one column is text.
  std::vector<QueriedTable> tables;
};

using query::RecordEncoding;

struct ViewConfig {
  std::string topic;
  std::uint32_t table = 0;  // Neither this nor `joins` counts if there is a query.
  std::optional<std::uint32_t> partitions;
  Envelope envelope = Envelope::kUpsert;
  std::vector<JoinConfig> joins;
  std::optional<QueryConfig> query{};
  RecordEncoding encoding = RecordEncoding::kJson;
  std::string schema{};  // An .avsc file's text.
  std::optional<FieldPath> timestamp{};
  Properties headers{};
};

struct Pipeline {
  std::string name;
  KafkaSettings kafka;
  RegistrySettings registry;
  std::vector<SourceConfig> sources;
  std::vector<TableSettings> tables;
  std::vector<ViewConfig> views;
};

}  // namespace keyfold
