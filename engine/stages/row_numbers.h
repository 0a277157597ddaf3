// Gives a stage's rows small numbers, from 1, by which their documents find them.
#pragma once

#include <cstdint>
#include <string>

#include "engine/state/serializer.h"

namespace keyfold {

class RowNumbers {
 public:
  RowNumbers(ShardStore& store, std::string prefix) : store_(store), prefix_(std::move(prefix)) {}

  [[nodiscard]] std::uint32_t take() {
    if (free_.empty() && page_count_ > 0) read_page();
    if (free_.empty()) return ++last_;
    const std::uint32_t number = free_.back();
    free_.pop_back();
    return number;
  }
  // Only once nothing more is taken in the step that deleted its row.
  void give_back(std::uint32_t number) { free_.push_back(number); }

  void spill();
  void transfer(Serializer& serializer);

 private:
  void read_page();
  [[nodiscard]] std::string key_of_page() const;

  ShardStore& store_;
  const std::string prefix_;
  CountedVector<std::uint32_t> free_;
  std::uint32_t page_count_ = 0;  // Of free numbers, in the store.
  std::uint32_t last_ = 0;
};

}  // namespace keyfold
