// What each aggregate remembers of a group.
//
// An accumulator is put together from small states, each with change(), result() and transfer(). They nest by value, so
// a group costs one allocation for each aggregate, and a change one virtual call.
#include <fmt/core.h>

#include <algorithm>
#include <array>

#include "query/aggregates/aggregate.h"
#include "query/aggregates/collections.h"
#include "query/aggregates/family.h"
#include "query/values/encoding.h"
#include "query/values/exact_sum.h"
#include "query/values/value_error.h"

namespace keyfold::query {
namespace {

struct GroupChange {
  std::span<const Value> args;
  std::string_view order;
  int rows;  // 1 or -1.
  Scratch& scratch;
};

// "CAUSE in sum(price)"
Value aggregate_error(const AggregateFunction& function, std::string_view cause, Scratch& scratch) {
  std::string args;
  for (const ExprPtr& arg : function.args) args += (args.empty() ? "" : ", ") + describe(*arg);
  return error_value(fmt::format("{} in {}({})", cause, function.name, args), scratch);
}

class CountState {
 public:
  void change(const AggregateFunction& /*function*/, const GroupChange& row) { count_ += row.rows; }
  [[nodiscard]] Value result(const AggregateFunction& /*function*/, Scratch& /*scratch*/) const {
    return Value::of_integer(TypeKind::kBigint, count_);
  }
  void transfer(Serializer& serializer) { serializer(count_); }

 private:
  std::int64_t count_ = 0;
};

template <bool kIsAverage>
class TotalState {
 public:
  void change(const AggregateFunction& /*function*/, const GroupChange& row) {
    row.rows > 0 ? sum_.add(row.args[0]) : sum_.remove(row.args[0]);
  }
  [[nodiscard]] Value result(const AggregateFunction& function, Scratch& scratch) const {
    const Value total = kIsAverage ? sum_.average(scratch) : sum_.sum(scratch);
    return total.is_error() ? aggregate_error(function, total.bytes(), scratch) : total;
  }
  void transfer(Serializer& serializer) { serializer(sum_); }

 private:
  ExactSum sum_;
};

template <bool kNeedsAll>
class TruthState {
 public:
  void change(const AggregateFunction& /*function*/, const GroupChange& row) {
    (row.args[0].is_true() ? true_count_ : false_count_) += row.rows;
  }
  [[nodiscard]] Value result(const AggregateFunction& /*function*/, Scratch& /*scratch*/) const {
    if (true_count_ + false_count_ == 0) return {};
    return Value::of_boolean(kNeedsAll ? false_count_ == 0 : true_count_ > 0);
  }
  void transfer(Serializer& serializer) { serializer(true_count_, false_count_); }

 private:
  std::int64_t true_count_ = 0;
  std::int64_t false_count_ = 0;
};

template <bool kIsMax>
class ExtremeState {
 public:
  void change(const AggregateFunction& /*function*/, const GroupChange& row) {
    values_.change(ValueBag::probe({}, row.args, true, row.scratch), row.rows);
  }
  [[nodiscard]] Value result(const AggregateFunction& /*function*/, Scratch& /*scratch*/) const {
    if (values_.empty()) return {};
    std::string_view bytes = (kIsMax ? values_.back() : values_.front()).rest;
    return take_value(bytes);
  }
  void transfer(Serializer& serializer) { serializer(values_); }

 private:
  ValueBag values_;
};

template <Collect kCollect>
class ListState {
 public:
  void change(const AggregateFunction& function, const GroupChange& row) {
    rows_.change(ValueBag::probe(row.order, row.args, function.is_distinct, row.scratch), row.rows);
  }
  [[nodiscard]] Value result(const AggregateFunction& function, Scratch& scratch) const {
    try {
      return rows_.empty() ? Value() : kCollect(function, rows_, scratch);
    } catch (const ValueError& error) {
      return aggregate_error(function, error.what(), scratch);
    }
  }
  void transfer(Serializer& serializer) { serializer(rows_); }

 private:
  ValueBag rows_;
};

// Passes on one of each set of equal values: the first in the bag, so that the choice depends only on the rows.
template <class State>
class DistinctState {
 public:
  void change(const AggregateFunction& function, const GroupChange& row) {
    const ValueBag::Probe probe = ValueBag::probe({}, row.args, true, row.scratch);
    const std::string_view before = row.scratch.keep(values_.first_of_rank(probe.rank()).rest);
    values_.change(probe, row.rows);
    const std::string_view after = values_.first_of_rank(probe.rank()).rest;
    if (before == after) return;
    pass_on(function, before, -1, row.scratch);
    pass_on(function, after, 1, row.scratch);
  }
  [[nodiscard]] Value result(const AggregateFunction& function, Scratch& scratch) const {
    return state_.result(function, scratch);
  }
  void transfer(Serializer& serializer) { serializer(values_, state_); }

 private:
  void pass_on(const AggregateFunction& function, std::string_view bytes, int rows, Scratch& scratch) {
    if (bytes.empty()) return;
    const std::array value{take_value(bytes)};
    state_.change(function, {value, {}, rows, scratch});
  }

  ValueBag values_;
  State state_;
};

template <class State>
class WithoutNulls : public State {
 public:
  void change(const AggregateFunction& function, const GroupChange& row) {
    if (row.args.empty() || !row.args[0].is_null()) State::change(function, row);
  }
};

// What an aggregate takes of values whose type only their JSON tells.
enum class Takes : std::uint8_t { kNumbers, kBooleans, kTexts, kNumbersOrTexts };

// Holds back the rows of another kind. While there is one, the result is an error.
template <class State, Takes kTakes>
class KindChecked {
 public:
  void change(const AggregateFunction& function, const GroupChange& row) {
    if (!std::ranges::all_of(row.args, fits)) {
      misfit_count_ += row.rows;
      return;
    }
    if constexpr (kTakes == Takes::kNumbersOrTexts)
      (row.args[0].kind() == TypeKind::kText ? text_count_ : number_count_) += row.rows;
    state_.change(function, row);
  }
  [[nodiscard]] Value result(const AggregateFunction& function, Scratch& scratch) const {
    constexpr std::array kCauses{"a value is not a number", "a value is not a boolean", "a value is not text",
                                 "a value is neither a number nor text"};
    if (misfit_count_ > 0) return aggregate_error(function, kCauses[static_cast<std::size_t>(kTakes)], scratch);
    if (text_count_ > 0 && number_count_ > 0)
      return aggregate_error(function, "numbers cannot be compared with text", scratch);
    return state_.result(function, scratch);
  }
  void transfer(Serializer& serializer) { serializer(state_, misfit_count_, text_count_, number_count_); }

 private:
  static bool fits(const Value& value) {
    const TypeKind kind = value.kind();
    if (kind == TypeKind::kText) return kTakes == Takes::kTexts || kTakes == Takes::kNumbersOrTexts;
    if (is_number(kind)) return kTakes == Takes::kNumbers || kTakes == Takes::kNumbersOrTexts;
    return value.is_null() || (kind == TypeKind::kBoolean && kTakes == Takes::kBooleans);
  }

  State state_;
  std::int32_t misfit_count_ = 0;
  std::int32_t text_count_ = 0;
  std::int32_t number_count_ = 0;
};

template <class State>
class AccumulatorOf final : public Accumulator {
 public:
  explicit AccumulatorOf(const AggregateFunction& function) : function_(function) {}

  static std::unique_ptr<Accumulator> make(const AggregateFunction& function) {
    return std::make_unique<AccumulatorOf>(function);
  }

  void add(std::span<const Value> args, std::string_view order, Scratch& scratch) override {
    state_.change(function_, {args, order, 1, scratch});
  }
  void remove(std::span<const Value> args, std::string_view order, Scratch& scratch) override {
    state_.change(function_, {args, order, -1, scratch});
  }
  [[nodiscard]] Value result(Scratch& scratch) const override { return state_.result(function_, scratch); }
  void transfer(Serializer& serializer) override { serializer(state_); }

 private:
  const AggregateFunction& function_;
  State state_;
};

template <class State, Takes kTakes>
MakeAccumulator checked_maker(const AggregateFunction& function) {
  const auto is_untyped = [](const ExprPtr& arg) { return arg->type.kind == TypeKind::kAny; };
  return std::ranges::any_of(function.args, is_untyped) ? AccumulatorOf<WithoutNulls<KindChecked<State, kTakes>>>::make
                                                        : AccumulatorOf<WithoutNulls<State>>::make;
}

template <bool kIsAverage>
MakeAccumulator total_maker(const AggregateFunction& function) {
  return function.is_distinct ? checked_maker<DistinctState<TotalState<kIsAverage>>, Takes::kNumbers>(function)
                              : checked_maker<TotalState<kIsAverage>, Takes::kNumbers>(function);
}

}  // namespace

// DISTINCT changes nothing for min, max, bool_and and bool_or, and a list skips repeats as it is read.
MakeAccumulator accumulator_maker(const AggregateFunction& function) {
  switch (family_of(function.name).value_or(Family::kCount)) {
    case Family::kCount:
      break;
    case Family::kSum:
      return total_maker<false>(function);
    case Family::kAverage:
      return total_maker<true>(function);
    case Family::kMin:
      return checked_maker<ExtremeState<false>, Takes::kNumbersOrTexts>(function);
    case Family::kMax:
      return checked_maker<ExtremeState<true>, Takes::kNumbersOrTexts>(function);
    case Family::kAll:
      return checked_maker<TruthState<true>, Takes::kBooleans>(function);
    case Family::kSome:
      return checked_maker<TruthState<false>, Takes::kBooleans>(function);
    case Family::kString:
      return checked_maker<ListState<collect_string>, Takes::kTexts>(function);
    case Family::kArray:
      return AccumulatorOf<ListState<collect_array>>::make;
    case Family::kJsonArray:
      return AccumulatorOf<ListState<collect_json_array>>::make;
    case Family::kJsonObject:
      return AccumulatorOf<ListState<collect_json_object>>::make;
  }
  return function.is_distinct ? AccumulatorOf<WithoutNulls<DistinctState<CountState>>>::make
                              : AccumulatorOf<WithoutNulls<CountState>>::make;
}

}  // namespace keyfold::query
