// Applies PostgreSQL's rows and changes to the pipeline's tables. Owned by one worker.
#pragma once

#include "io/postgres/pgoutput.h"
#include "io/postgres/value_writer.h"
#include "io/rows/change_writer.h"
#include "io/sources/source_context.h"

namespace keyfold {

class alignas(64) PgRowDecoder {
 public:
  PgRowDecoder(const DecodeSpec& spec, const std::vector<TableSpec>& tables);

  // Both add to the chunk's current record, or reject it.
  void decode_copy_line(const PgRelation& relation, std::string_view line, ChunkBuilder& out);
  void decode_change(const PgRelation& relation, std::string_view body, bool is_insert, ChunkBuilder& out);

 private:
  struct RowText {
    ByteBuffer text;
    JsonParser parser;
  };

  void apply_change(const PgRelation& relation, bool is_insert, ChunkBuilder& out);
  void require_stored_row(const PgRelation& relation, RowChange& change);
  [[nodiscard]] JsonValue as_json(const PgRelation& relation, const PgTuple& tuple, RowText& row);
  void reject(const PgRelation& relation, std::string_view cause, ChunkBuilder& out) const;
  [[nodiscard]] std::string describe_change(const PgRelation& relation) const;

  const DecodeSpec& spec_;
  std::vector<RowShaper> shapers_;  // By table.
  PgValueWriter values_;
  PgChange change_;
  ChangeWriter changes_;
  RowText old_row_;
  RowText new_row_;
  std::string scratch_;
};

}  // namespace keyfold
