#include "engine/stages/stored_expiries.h"

#include <algorithm>

namespace keyfold {
namespace {

constexpr std::uint64_t kSignBit = std::uint64_t{1} << 63;

std::string order_of_expiry(EventTime time, std::string_view key) {
  std::string order;
  append_big_endian(order, static_cast<std::uint64_t>(time) ^ kSignBit);
  return order.append(key);
}

}  // namespace

void StoredExpiries::add(std::vector<std::pair<EventTime, std::string_view>> added) {
  if (added.empty()) return;
  std::ranges::sort(added);
  added.erase(std::ranges::unique(added).begin(), added.end());
  items_.put_sorted(added.size(), [&](const Store::Put& put) {
    for (const auto& [time, key] : added) put(order_of_expiry(time, key), "+");
  });
  read_first();
}

StoredExpiries::Item StoredExpiries::pop() {
  Item item = std::move(first_.front());
  first_.pop_front();
  items_.erase(order_of_expiry(item.time, item.key));
  if (first_.empty()) read_first();
  return item;
}

void StoredExpiries::transfer(Serializer& serializer) {
  serializer(items_);
  if (serializer.is_reading()) read_first();
}

void StoredExpiries::read_first() {
  first_.clear();
  items_.scan({}, [this](std::string_view order, std::string_view /*value*/) {
    first_.push_back({static_cast<EventTime>(read_big_endian<std::uint64_t>(order) ^ kSignBit),
                      std::string(order.substr(sizeof(EventTime)))});
    return first_.size() < items_.store().max_inline_members();
  });
}

}  // namespace keyfold
