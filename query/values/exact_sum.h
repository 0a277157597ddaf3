// A sum that does not depend on the order in which its terms came and went.
#pragma once

#include <memory>

#include "engine/program.h"
#include "query/values/big_integer.h"
#include "query/values/value.h"

namespace keyfold::query {

// The terms are numbers or intervals, never null or errors. Small while they are.
class ExactSum {
 public:
  void add(const Value& term) { change(term, 1); }
  // One that was added.
  void remove(const Value& term) { change(term, -1); }
  // With PostgreSQL's type and scale for the terms that are there now. Null if there are none.
  [[nodiscard]] Value sum(Scratch& scratch) const { return result(false, scratch); }
  [[nodiscard]] Value average(Scratch& scratch) const { return result(true, scratch); }
  void transfer(Serializer& serializer);

 private:
  struct Rest;

  void change(const Value& term, int times);
  void make_rest();
  void change_rest(const Value& term, int times);
  [[nodiscard]] Value result(bool is_average, Scratch& scratch) const;

  // The terms that have the kind and scale of the first, and fit in 64 bits.
  Int128 total_ = 0;
  std::int64_t count_ = 0;
  int scale_ = 0;
  TypeKind kind_ = TypeKind::kNull;
  std::unique_ptr<Rest, void (*)(Rest*)> rest_{nullptr, nullptr};  // All the others.
};

}  // namespace keyfold::query
