// A group's arguments in order, each with the number of rows that have it. Owned by one worker.
//
// An entry's bytes are its rank, which orders it, and then its values exactly, for take_value(). So equal values that
// are spelled differently, such as 1.0 and 1.00, are neighbours of one rank, in an order that does not depend on which
// came first.
#pragma once

#include <cstdint>
#include <span>
#include <string_view>

#include "engine/state/byte_bag.h"
#include "query/values/value.h"

namespace keyfold::query {

class ValueBag : public ByteBag {
 public:
  // Not yet in a bag. Valid until this thread makes the next.
  struct Probe {
    std::string_view bytes;
    std::uint32_t rank_size = 0;

    [[nodiscard]] std::string_view rank() const { return bytes.substr(0, rank_size); }
  };

  // The rank is `order`, and then with `ranks_values` the values, ascending with nulls last.
  [[nodiscard]] static Probe probe(std::string_view order, std::span<const Value> values, bool ranks_values,
                                   Scratch& scratch);

  // `rows` is 1, or -1 for one that is there.
  void change(Probe probe, int rows) { ByteBag::change(probe.bytes, probe.rank_size, rows); }
};

}  // namespace keyfold::query
