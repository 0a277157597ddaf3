#include "engine/state/stored_set.h"

namespace keyfold {

bool StoredSet::get(std::string_view order, std::string& value) const {
  return order >= least_ && order < end_ && store_.get(key_of(order), value);
}

void StoredSet::put(std::string_view order, std::string_view value, bool is_new) {
  widen_to(order);
  store_.put(key_of(order), value);
  size_ += is_new ? 1 : 0;
}

void StoredSet::put_sorted(std::size_t count, const std::function<void(const Store::Put&)>& write) {
  store_.put_sorted(count, [&](const Store::Put& put_key) {
    write([&](std::string_view order, std::string_view value) {
      widen_to(order);
      put_key(key_of(order), value);
    });
  });
  size_ += count;
}

void StoredSet::erase(std::string_view order) {
  store_.put(key_of(order), {});
  --size_;
}

void StoredSet::clear() {
  scan({}, [this](std::string_view order, std::string_view /*value*/) {
    erase(order);
    return true;
  });
}

void StoredSet::scan(std::string_view first, const Store::Visit& visit) const {
  if (first >= end_ || least_ >= end_) return;
  bool is_at_least = first <= least_;
  store_.scan(key_of(is_at_least ? least_ : first), key_of(end_), Store::Direction::kForwards,
              [&](std::string_view key, std::string_view value) {
                key.remove_prefix(prefix_.size());
                if (std::exchange(is_at_least, false)) least_ = key;
                return visit(key, value);
              });
  if (is_at_least) least_ = end_;
}

void StoredSet::scan_backwards(const Store::Visit& visit) const {
  if (least_ >= end_) return;
  bool is_at_end = true;
  store_.scan(key_of(least_), key_of(end_), Store::Direction::kBackwards,
              [&](std::string_view key, std::string_view value) {
                key.remove_prefix(prefix_.size());
                if (std::exchange(is_at_end, false)) end_.assign(key).push_back('\0');
                return visit(key, value);
              });
}

void StoredSet::widen_to(std::string_view order) {
  if (prefix_.empty()) {
    prefix_ = store_.prefix({Owner::Kind::kSets});
    append_big_endian(prefix_, ++store_.set_count());
  }
  const bool was_empty = least_ >= end_;
  if (was_empty || order < least_) least_ = order;
  if (was_empty || order >= end_) end_.assign(order).push_back('\0');
}

void append_order_prefix(std::string& order, std::string_view bytes) {
  for (const char byte : bytes) {
    order += byte;
    if (byte == '\0') order += '\xFF';
  }
  order.append(2, '\0');
}

}  // namespace keyfold
