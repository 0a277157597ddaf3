// An ordered set inside a StateMap's entry. A small one goes to the store with that entry, and a large one stays there.
//
// Owned by one worker. Order is a comparison of two Items, and has `std::string bytes_of(const Item&)`, which compare
// alike. An Item that is visited lasts only for that call.
#pragma once

#include <absl/container/btree_set.h>

#include <algorithm>
#include <memory>

#include "engine/state/stored_set.h"

namespace keyfold {

template <class Item, class Order>
class SpillSet : public Counted {
 public:
  SpillSet() = default;
  explicit SpillSet(const Order& order) : items_(order) {}

  [[nodiscard]] bool is_stored() const { return stored_ != nullptr; }
  [[nodiscard]] bool empty() const { return !stored_ && items_.empty(); }
  [[nodiscard]] std::uint64_t size() const { return stored_ ? stored_->size() : items_.size(); }

  [[nodiscard]] bool contains(const Item& item) const {
    std::string value;
    return stored_ ? stored_->get(order_of(item), value) : items_.contains(item);
  }
  // Replaces an equivalent element.
  void put(Item item) {
    if (stored_) [[unlikely]]
      return put_stored(item, !contains(item));
    if (const auto [place, is_new] = items_.insert(std::move(item)); !is_new)
      const_cast<Item&>(*place) = std::move(item);  // NOLINT(*-const-cast,*-use-after-move): it keeps its place.
  }
  // For one that is being visited, and has had a mutable member changed.
  void update(const Item& item) const {
    if (stored_) put_stored(const_cast<Item&>(item), false);  // NOLINT(*-const-cast): writing changes nothing.
  }
  // The item is a member.
  void erase(const Item& item) {
    if (!stored_) {
      items_.erase(item);
      return;
    }
    stored_->erase(order_of(item));
    if (stored_->size() == 0) stored_.reset();
  }
  // Of a set that has just one, and is not stored.
  [[nodiscard]] Item take_only() { return std::move(items_.extract(items_.begin()).value()); }

  // Visits those that follow `after`, or all if that is null, while `visit` gives true. True if it always did.
  template <class Visit>
  bool for_each_after(const Item* after, Visit visit) const {
    if (!stored_)
      return std::all_of(after == nullptr ? items_.begin() : items_.upper_bound(*after), items_.end(), visit);
    bool goes_on = true;
    stored_->scan(after == nullptr ? "" : order_of(*after) + '\0',
                  [&](std::string_view /*order*/, std::string_view value) { return goes_on = visit(decode(value)); });
    return goes_on;
  }
  // The set is not empty.
  template <class Visit>
  void visit_last(Visit visit) const {
    if (!stored_) return visit(*items_.rbegin());
    stored_->scan_backwards([&](std::string_view /*order*/, std::string_view value) {
      visit(decode(value));
      return false;
    });
  }

  void transfer(Serializer& serializer) {
    if (!serializer.is_reading() && items_.size() > serializer.store().max_inline_members())
      move_to(serializer.store());
    if (serializer.pass(is_stored())) {
      if (!stored_) stored_ = std::make_unique<StoredSet>(serializer.store());
      serializer(*stored_);
    } else if (std::size_t left = serializer.pass(items_.size()); serializer.is_reading()) {
      for (; left > 0; --left) items_.insert(items_.end(), serializer.pass(Item()));
    } else {
      for (const Item& item : items_) serializer(const_cast<Item&>(item));  // NOLINT(*-const-cast): as above.
    }
  }

 private:
  using Items = absl::btree_set<Item, Order, Counting<Item>>;

  [[nodiscard]] std::string order_of(const Item& item) const { return items_.key_comp().bytes_of(item); }
  [[nodiscard]] Item decode(std::string_view value) const {
    return Serializer(stored_->store(), WireReader(value)).pass(Item());
  }
  [[nodiscard]] ByteBuffer encode(Item& item) const {
    ByteBuffer value;
    Serializer(stored_->store(), value)(item);
    return value;
  }
  [[gnu::noinline]] void put_stored(Item& item, bool is_new) const {
    stored_->put(order_of(item), encode(item).view(), is_new);
  }

  void move_to(ShardStore& store) {
    stored_ = std::make_unique<StoredSet>(store);
    stored_->put_sorted(items_.size(), [this](const Store::Put& put_member) {
      // NOLINTNEXTLINE(*-const-cast): as above.
      for (const Item& item : items_) put_member(order_of(item), encode(const_cast<Item&>(item)).view());
    });
    items_.clear();
  }

  Items items_;
  std::unique_ptr<StoredSet> stored_;  // It then has all the members.
};

}  // namespace keyfold
