#include "query/aggregates/value_bag.h"

#include "query/values/encoding.h"

namespace keyfold::query {

ValueBag::Probe ValueBag::probe(std::string_view order, std::span<const Value> values, bool ranks_values,
                                Scratch& scratch) {
  // One for each thread, since a bag has to be small.
  thread_local ByteBuffer bytes;
  bytes.clear();
  bytes.append(order);
  if (ranks_values) {
    for (const Value& value : values) append_order_key(bytes, value, {}, scratch);
  }
  const auto rank_size = static_cast<std::uint32_t>(bytes.size());
  for (const Value& value : values) append_value(bytes, value);
  return {bytes.view(), rank_size};
}

}  // namespace keyfold::query
