#include "io/postgres/position.h"

#include "engine/core/wire.h"
#include "io/errors.h"

namespace keyfold {
namespace {

constexpr std::uint64_t kPgPositionLayout = 2;

}  // namespace

std::string encode_pg_position(const PgPosition& position) {
  ByteBuffer out;
  put_bytes(out, "");
  put_number(out, kPgPositionLayout);
  put_bytes(out, position.identity);
  put_bytes(out, position.slot);
  put_number(out, position.lsn);
  put_bytes(out, position.publication);
  put_number(out, position.witness.lsn);
  put_number(out, position.witness.commit_time_us);
  for (const auto& [table, shape] : position.shapes) {
    put_number(out, table);
    put_digest(out, shape.layout);
    put_digest(out, shape.publishing);
    put_bytes(out, shape.matching);
    put_number(out, shape.named_columns.size());
    for (const std::string& column : shape.named_columns) put_bytes(out, column);
  }
  return std::string(out.view());
}

PgPosition decode_pg_position(std::string_view bytes) {
  WireReader in(bytes);
  PgPosition position;
  position.identity = in.bytes();
  position.is_first_layout = !position.identity.empty();
  if (!position.is_first_layout) {
    if (in.number() != kPgPositionLayout) throw RefusedState("a later keyfold wrote the state", "Use that one");
    position.identity = in.bytes();
  }
  position.slot = in.bytes();
  position.lsn = in.number();
  if (!position.is_first_layout) {
    position.publication = in.bytes();
    position.witness.lsn = in.number();
    position.witness.commit_time_us = in.number();
  }
  while (!in.empty()) {
    PgShape& shape = position.shapes[static_cast<std::uint32_t>(in.number())];
    shape.layout = in.digest();
    if (position.is_first_layout) continue;
    shape.publishing = in.digest();
    shape.matching = in.bytes();
    for (std::uint64_t left = in.number(); left > 0; --left) shape.named_columns.emplace_back(in.bytes());
  }
  return position;
}

}  // namespace keyfold
