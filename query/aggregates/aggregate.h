// Aggregate functions that follow a group as its rows come and go, without reading the group again.
#pragma once

#include <memory>
#include <span>
#include <string>

#include "engine/program.h"
#include "query/expressions/expression.h"

namespace keyfold::query {

struct AggregateFunction {
  std::string name;
  Exprs args;  // Cast as needed. None for count(*).
  bool is_distinct = false;
  Type type{};                 // Of its result.
  bool follows_order = false;  // Its result depends on the order of the rows.
};

[[nodiscard]] bool is_aggregate(std::string_view name);
// Throws TypeError.
[[nodiscard]] AggregateFunction aggregate_function(const std::string& name, Exprs args, bool is_distinct);

// One aggregate of one group. Owned by one worker.
class Accumulator : public Counted {
 public:
  virtual ~Accumulator() = default;
  // The arguments are valid only during the call, and none is an error. With `follows_order`, rows go by `order` as
  // bytes, and those that tie by their arguments. A row may be there several times.
  virtual void add(std::span<const Value> args, std::string_view order, Scratch& scratch) = 0;
  // A row that was added.
  virtual void remove(std::span<const Value> args, std::string_view order, Scratch& scratch) = 0;
  // It depends only on the rows that are there now, and is valid until they or `scratch` change. It may be an error.
  [[nodiscard]] virtual Value result(Scratch& scratch) const = 0;
  virtual void transfer(Serializer& serializer) = 0;
};

// Gives each group its accumulator. The function must outlive them.
using MakeAccumulator = std::unique_ptr<Accumulator> (*)(const AggregateFunction&);
[[nodiscard]] MakeAccumulator accumulator_maker(const AggregateFunction& function);

}  // namespace keyfold::query
