// The members of one large set, each an entry of the store. Owned by one worker.
//
// A member is the bytes that order it, and a value that is not empty.
#pragma once

#include <string>

#include "engine/state/serializer.h"

namespace keyfold {

class StoredSet : public Counted {
 public:
  explicit StoredSet(ShardStore& store) : store_(store) {}

  [[nodiscard]] ShardStore& store() const { return store_; }
  // Only as good as what put() and put_sorted() were told.
  [[nodiscard]] std::uint64_t size() const { return size_; }

  [[nodiscard]] bool get(std::string_view order, std::string& value) const;
  void put(std::string_view order, std::string_view value, bool is_new);
  // Of `count` new members; see Store.
  void put_sorted(std::size_t count, const std::function<void(const Store::Put&)>& write);
  void erase(std::string_view order);
  void clear();

  // Visits members from `first` on.
  void scan(std::string_view first, const Store::Visit& visit) const;
  void scan_backwards(const Store::Visit& visit) const;

  void transfer(Serializer& serializer) { serializer(prefix_, size_, least_, end_); }

 private:
  void widen_to(std::string_view order);
  [[nodiscard]] std::string key_of(std::string_view order) const { return prefix_ + std::string(order); }

  ShardStore& store_;
  std::string prefix_;  // Empty until it has had a member.
  std::uint64_t size_ = 0;
  // All members lie between these. The store steps over erased members one by one, and a queue's ends have many.
  mutable std::string least_;
  mutable std::string end_;
};

// Appends the bytes so that they order a member before anything that follows them does.
void append_order_prefix(std::string& order, std::string_view bytes);

}  // namespace keyfold
