// A SpillSet that allocates nothing while it has one element, as most of a join's sets do.
//
// A default-constructed Item is never a member. The order is given per call, so that the millions
// of small sets need not each store it.
#pragma once

#include <memory>
#include <utility>

#include "engine/core/prefetch.h"
#include "engine/state/spill_set.h"

namespace keyfold {

template <class Item, class Order, class IsEmpty>
class SmallSet {
 public:
  [[nodiscard]] bool empty() const { return !many_ && IsEmpty{}(one_); }
  [[nodiscard]] bool is_stored() const { return many_ && many_->is_stored(); }
  [[nodiscard]] bool has_several() const { return many_ && many_->size() > 1; }
  // For prefetching: the element if that is all there is, else mostly a default Item. Never follows a pointer.
  [[nodiscard]] const Item& sole() const { return one_; }

  void prefetch() const {
    if (many_) prefetch_line(many_.get());
  }

  [[nodiscard]] bool contains(const Item& item, const Order& order) const {
    return many_ ? many_->contains(item) : !empty() && is_same(item, order);
  }

  // Replaces an equivalent element.
  void put(Item item, const Order& order) {
    if (!many_ && (empty() || is_same(item, order))) {
      one_ = std::move(item);
      return;
    }
    if (!many_) {
      many_ = std::make_unique<Many>(order);
      many_->put(std::exchange(one_, {}));
    }
    many_->put(std::move(item));
  }

  // The item is a member.
  void erase(const Item& item) {
    if (!many_) {
      one_ = {};
      return;
    }
    many_->erase(item);
    if (many_->is_stored() || many_->size() > 1) return;
    if (!many_->empty()) one_ = many_->take_only();
    many_.reset();
  }

  // See SpillSet. Here a default Item stands for null.
  template <class Visit>
  bool for_each_after(const Item& after, Visit visit) const {
    if (!many_) return empty() || !IsEmpty{}(after) || visit(one_);
    return many_->for_each_after(IsEmpty{}(after) ? nullptr : &after, visit);
  }
  template <class Visit>
  void visit_last(Visit visit) const {
    many_ ? many_->visit_last(visit) : visit(one_);
  }

  void transfer(Serializer& serializer, const Order& order) {
    if (!serializer.pass(many_ != nullptr)) return serializer(one_);
    if (!many_) many_ = std::make_unique<Many>(order);
    serializer(*many_);
  }

 private:
  using Many = SpillSet<Item, Order>;

  [[nodiscard]] bool is_same(const Item& item, const Order& order) const {
    return !order(item, one_) && !order(one_, item);
  }

  Item one_{};
  std::unique_ptr<Many> many_;
};

}  // namespace keyfold
