// A first-in, first-out queue of keys, each with an item, that keeps two pages in memory and the rest on a tape.
//
// Owned by one worker. It holds what an open step has yet to do, and is never saved.
#pragma once

#include <cstring>
#include <deque>
#include <memory>
#include <string>
#include <type_traits>

#include "engine/core/wire.h"
#include "engine/core/work_budget.h"
#include "engine/state/shard_store.h"

namespace keyfold {

template <class Item = char>
class TapeQueue {
  static_assert(std::is_trivially_copyable_v<Item>);

 public:
  explicit TapeQueue(ShardStore& store) : store_(store) {}

  [[nodiscard]] bool empty() const { return size_ == 0; }

  void push(std::string_view key, const Item& item = {}) {
    put_bytes(last_page_, key);
    last_page_.append({reinterpret_cast<const char*>(&item), sizeof item});
    ++size_;
    if (last_page_.size() < store_.page_bytes() || !store_.is_spilled()) return;
    if (!tape_) tape_ = store_.make_tape();
    places_.push_back(tape_->append(last_page_.view()));
    last_page_ = {};
  }

  // Calls `visit(key, Item)` for each, which gives false to get the same one again later. True once it is empty.
  template <class Visit>
  [[nodiscard]] bool drain(WorkBudget& budget, Visit visit) {
    for (; size_ > 0; --size_, budget.spend()) {
      if (budget.is_spent()) return false;
      if (unread_.empty()) turn_page();
      WireReader rest = unread_;
      const std::string_view key = rest.bytes();
      Item item{};
      std::memcpy(&item, rest.raw(sizeof item).data(), sizeof item);
      if (!visit(key, item)) return false;
      unread_ = rest;
    }
    release_memory(first_page_);
    return true;
  }

 private:
  void turn_page() {
    if (places_.empty()) {
      first_page_ = last_page_.view();
      last_page_ = {};
    } else {
      tape_->read(places_.front(), first_page_);
      places_.pop_front();
      if (places_.empty()) tape_.reset();
    }
    unread_ = WireReader(first_page_);
  }

  ShardStore& store_;
  std::uint64_t size_ = 0;
  std::string first_page_;
  WireReader unread_{{}};
  std::unique_ptr<Tape> tape_;
  std::deque<Tape::Place> places_;
  ByteBuffer last_page_;
};

}  // namespace keyfold
