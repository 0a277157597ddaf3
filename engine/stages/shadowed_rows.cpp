#include "engine/stages/shadowed_rows.h"

namespace keyfold {

void put_shadow(ByteBuffer& out, const Shadow& shadow) {
  put_number(out, shadow.source);
  put_number(out, shadow.transaction);
  put_flag(out, shadow.lifetime == Shadow::Lifetime::kUntilDeleted);
  for (const Row& row : shadow.rows) {
    if (!row) continue;
    put_number(out, row.part_count());
    for (PartIndex part = kValuePart; part < row.part_count(); ++part) put_bytes(out, row.part(part));
  }
  put_number(out, 0);
}

Shadow read_shadow(WireReader& in, Key key) {
  Shadow shadow{static_cast<std::uint32_t>(in.number()), in.number(),
                in.flag() ? Shadow::Lifetime::kUntilDeleted : Shadow::Lifetime::kTransaction};
  for (std::uint64_t part_count = in.number(); part_count > 0; part_count = in.number()) {
    std::vector<std::string_view> parts{key.bytes};
    while (parts.size() < part_count) parts.push_back(in.bytes());
    shadow.rows.emplace_back(parts, key.is_json);
  }
  return shadow;
}

}  // namespace keyfold
