#include "io/postgres/relation.h"

#include <algorithm>

#include "io/json/json_text.h"

namespace keyfold {

PgColumn::PgColumn(std::string column_name, PgType column_type)
    : name(std::move(column_name)), prefix(json_quoted(name) + ':'), type(std::move(column_type)) {}

const PgColumn* PgRelation::find_column(std::string_view column) const {
  const auto found = std::ranges::find(columns, column, &PgColumn::name);
  return found == columns.end() ? nullptr : &*found;
}

void put_columns(ByteBuffer& out, const std::vector<PgColumn>& columns) {
  put_number(out, columns.size());
  for (const PgColumn& column : columns) {
    put_bytes(out, column.name);
    put_number(out, static_cast<std::uint64_t>(column.type.kind));
    put_number(out, static_cast<unsigned char>(column.type.delimiter));
    put_columns(out, column.type.fields);
    put_number(out, column.type.oid);
    put_flag(out, column.is_key);
    put_flag(out, column.is_read);
  }
}

std::vector<PgColumn> read_columns(WireReader& in) {
  std::vector<PgColumn> columns;
  for (std::uint64_t left = in.number(); left > 0; --left) {
    std::string name(in.bytes());
    PgColumn& column = columns.emplace_back(
        std::move(name), PgType{static_cast<PgType::Kind>(in.number()), static_cast<char>(in.number()),
                                read_columns(in), static_cast<std::uint32_t>(in.number())});
    column.is_key = in.flag();
    column.is_read = in.flag();
  }
  return columns;
}

}  // namespace keyfold
