// Decides which table each of a source's rows belongs to. Owned by one worker.
#pragma once

#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "engine/steps/chunk_builder.h"
#include "io/rows/row_shaper.h"

namespace keyfold {

struct Routing {
  std::optional<std::uint32_t> table;  // Every row goes here.
  std::optional<FieldPath> table_from;
  // With `table`, for database formats: rows of two database tables must not meet there by accident.
  bool takes_one_origin = false;
};

// A table's name in a change log. The first two may be empty.
struct TableName {
  std::string_view database;
  std::string_view schema;
  std::string_view name;
};

class RowRouter {
 public:
  RowRouter(const Routing& routing, const std::vector<TableSpec>& tables);

  // These two give null, and count the row, when its table is not declared. They throw BadRecord.
  [[nodiscard]] RowShaper* table_of(JsonValue row, ChunkBuilder& out);
  [[nodiscard]] RowShaper* table_named(TableName name, ChunkBuilder& out);
  // The same, counting nothing.
  [[nodiscard]] const RowShaper* look_up(TableName name) { return resolve(name).shaper; }
  [[nodiscard]] RowShaper& table(std::uint32_t number) { return shapers_[number]; }

  // See RowShaper.
  void set_default_key(JsonValue key);
  [[nodiscard]] JsonValue message_key() const { return message_key_; }
  // The table that a Kafka tombstone is for, by its key or else its topic's name. Null if that is not clear.
  [[nodiscard]] RowShaper* table_of_tombstone(JsonValue key, std::string_view schema, std::string_view name);

  // Both take one row or an array of them.
  void put_rows(JsonValue rows, ChunkBuilder& out);
  void erase_rows(JsonValue rows, ChunkBuilder& out);
  // For every table that the source feeds.
  void begin_reset(ChunkBuilder& out) const;
  void end_reset(ChunkBuilder& out) const;

 private:
  // A database table that has been seen.
  struct Origin {
    std::string database;
    std::string schema;
    std::string name;
    std::string schema_and_name{};
    std::string full_name{};
    RowShaper* shaper = nullptr;
    bool is_unqualified = false;  // It is declared without its full name.
  };

  [[nodiscard]] const Origin& resolve(TableName name);
  [[nodiscard]] RowShaper* find(std::string_view name);
  void count_ignored(std::string_view name, ChunkBuilder& out);
  template <class Visit>
  void for_each_row(JsonValue rows, ChunkBuilder& out, Visit visit);

  const Routing& routing_;
  std::vector<RowShaper> shapers_;  // By table.
  std::vector<std::uint32_t> fed_tables_;
  std::vector<Origin> origins_;
  JsonValue message_key_;
  std::string scratch_;
  std::string notice_;
};

}  // namespace keyfold
