// A pipeline as its user described it: in a file, with flags, or through the C++ API.
//
// It has been checked by itself, and tables are referred to by index. Nothing in it comes from a server.
#pragma once

#include <cstdint>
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
#include "io/rows/table_spec.h"
#include "io/sources/source_context.h"

namespace keyfold {

using MakeSource = std::function<std::unique_ptr<Source>(const SourceContext&)>;

struct SourceConfig {
  std::string name;
  std::vector<std::string> files;
  std::string sql;
  std::optional<Url> url;
  std::vector<std::string> headers;
  std::vector<std::string> topics;
  std::optional<PgAddress> postgres;
  std::string slot;  // These two are empty for the pipeline's own name.
  std::string publication;
  MakeSource make_custom;  // A program's own.
  std::optional<std::chrono::milliseconds> heartbeat;
  DecodeSpec decode{.format = find_format("auto")};

  // Whether its rows say which table they belong to.
  [[nodiscard]] bool names_tables() const { return !sql.empty() || has_partial_rows(); }
  [[nodiscard]] bool has_partial_rows() const { return postgres || decode.format->is_database; }
  [[nodiscard]] bool may_feed(std::uint32_t table) const { return decode.routing.table.value_or(table) == table; }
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

struct ViewConfig {
  std::string topic;
  std::uint32_t table = 0;
  std::optional<std::uint32_t> partitions;
  Envelope envelope = Envelope::kUpsert;
  std::vector<JoinConfig> joins;
};

struct Pipeline {
  std::string name;
  KafkaSettings kafka;
  std::vector<SourceConfig> sources;
  std::vector<TableSettings> tables;
  std::vector<ViewConfig> views;
};

}  // namespace keyfold
