// PostgreSQL's messages, COPY lines and text forms: each is refused or gives a valid row. A tuple
// that was read is also written and read back. The first byte picks the second column's type.
#include <array>

#include "io/postgres/row_decoder.h"
#include "tests/fuzz/plain_json.h"
#include "tests/fuzz/require.h"
#include "tests/support/simulation.h"

namespace keyfold {
namespace {

PgType type_for(std::uint8_t number) {
  using Kind = PgType::Kind;
  constexpr std::array kPlain{Kind::kText, Kind::kBoolean, Kind::kNumber, Kind::kTimestamp,
                              Kind::kJson, Kind::kJsonb,   Kind::kHstore};
  PgType type{kPlain[number % 8 % kPlain.size()]};
  if ((number & 8) != 0) type = {Kind::kComposite, ',', {{"first", type}, {"b", {}}}};
  if ((number & 16) != 0) type = {Kind::kArray, ',', {{"", type}}};
  return type;
}

// The part of a body that follows 'N' or 'O'.
std::string encode_tuple(const PgTuple& tuple) {
  std::string bytes;
  append_big_endian(bytes, static_cast<std::uint16_t>(tuple.size()));
  for (const PgCell& cell : tuple) {
    bytes += static_cast<char>(cell.kind);
    if (cell.kind != PgCell::Kind::kText) continue;
    append_big_endian(bytes, static_cast<std::uint32_t>(cell.text.size()));
    bytes += cell.text;
  }
  return bytes;
}

template <class Read>
void unless_malformed(Read read) {
  try {
    read();
  } catch (const std::runtime_error& error) {
    require_equal(error.what(), "PostgreSQL sent a replication message that is malformed");
  }
}

void fuzz(std::string_view input) {
  if (input.empty()) return;
  PgRelation relation{0, "t", {{"id", {}}, {"v", type_for(static_cast<std::uint8_t>(input[0]))}}};
  relation.columns.front().is_key = true;
  input.remove_prefix(1);
  static const Plans plans(pipeline_of("debezium", {"t"}, {{"t"}}));
  ChunkBuilder out(plans.stages);
  out.start();
  PgRowDecoder decoder(plans.inputs.sources.front().decode, plans.inputs.tables);

  out.begin_record(0);
  decoder.decode_copy_line(relation, input, out);
  out.begin_record(1);
  decoder.decode_change(relation, 'N' + encode_tuple({{PgCell::Kind::kText, "1"}, {PgCell::Kind::kText, input}}), true,
                        out);
  out.begin_record(2);
  unless_malformed([&] { decoder.decode_change(relation, input, false, out); });
  for (const Op& op : out.chunk().ops(0, 0, 0, 3))
    require(!op.row || PlainJson(op.row.value()).is_valid, "the row is JSON");

  unless_malformed([&] {
    PgChange change;
    change.read(input);
    const std::string written = 'N' + encode_tuple(change.new_row);
    change.read(written);
    require_equal('N' + encode_tuple(change.new_row), written);
  });
  unless_malformed([&] {
    PgReader in(input);
    require(PgRelationMessage(in).columns.size() < input.size(), "each column took bytes");
  });
}

}  // namespace
}  // namespace keyfold

KEYFOLD_FUZZ(keyfold::fuzz)
