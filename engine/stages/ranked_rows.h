// Rows in the order of one of their parts, and then of their keys.
//
// A B-tree that has the first bytes of each row's order beside it, so that a search in a large one seldom reads a row.
#pragma once

#include <algorithm>
#include <array>
#include <cstdint>

#include "engine/state/spill_set.h"

namespace keyfold {

struct RankedRow {
  RankedRow() = default;
  RankedRow(Row ranked, PartIndex part) : row(std::move(ranked)), sort_part(part) {
    std::array<std::uint8_t, sizeof prefix> bytes{};
    const std::string_view order = row.part(part).substr(0, bytes.size());
    std::ranges::copy(order, bytes.begin());
    for (std::size_t index = 0; index < bytes.size(); ++index)
      prefix[index / 8] = (prefix[index / 8] << 8) | bytes[index];
  }

  friend bool operator<(const RankedRow& left, const RankedRow& right) {
    if (left.prefix[0] != right.prefix[0]) return left.prefix[0] < right.prefix[0];
    if (left.prefix[1] != right.prefix[1]) return left.prefix[1] < right.prefix[1];
    const int order = left.row.part(left.sort_part).compare(right.row.part(right.sort_part));
    return order != 0 ? order < 0 : left.row.part(kKeyPart) < right.row.part(kKeyPart);
  }

  void transfer(Serializer& serializer) {
    serializer(row, sort_part);
    if (serializer.is_reading()) *this = RankedRow(std::move(row), sort_part);
    serializer(match_count);
  }

  std::array<std::uint64_t, 2> prefix{};
  Row row;
  PartIndex sort_part = 0;
  mutable std::uint32_t match_count = 0;  // For the left side of a pair.
};

struct RankOrder {
  bool operator()(const RankedRow& left, const RankedRow& right) const { return left < right; }
  [[nodiscard]] static std::string bytes_of(const RankedRow& ranked) {
    std::string order;
    append_order_prefix(order, ranked.row.part(ranked.sort_part));
    return order.append(ranked.row.part(kKeyPart));
  }
};

using RankedRows = SpillSet<RankedRow, RankOrder>;

}  // namespace keyfold
