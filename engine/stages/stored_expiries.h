// The part of a table's expiry queue that has been spilled: keys by time, earliest first. Owned by one worker.
#pragma once

#include <deque>
#include <string>
#include <vector>

#include "engine/state/stored_set.h"
#include "engine/steps/stamp.h"

namespace keyfold {

class StoredExpiries {
 public:
  struct Item {
    EventTime time;
    std::string key;
  };

  explicit StoredExpiries(ShardStore& store) : items_(store) {}

  // The greatest time there is, if it is empty.
  [[nodiscard]] EventTime earliest() const {
    return first_.empty() ? std::numeric_limits<EventTime>::max() : first_.front().time;
  }
  void add(std::vector<std::pair<EventTime, std::string_view>> added);
  [[nodiscard]] Item pop();
  void transfer(Serializer& serializer);

 private:
  void read_first();

  StoredSet items_;
  std::deque<Item> first_;  // Empty only if all is.
};

}  // namespace keyfold
