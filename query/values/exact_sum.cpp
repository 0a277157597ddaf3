#include "query/values/exact_sum.h"

#include <algorithm>
#include <array>
#include <cmath>
#include <utility>
#include <vector>

#include "engine/state/serializer.h"
#include "query/values/decimal.h"
#include "query/values/interval.h"
#include "query/values/numbers.h"

namespace keyfold::query {

namespace {

void transfer_integer(BigInteger& number, Serializer& serializer) {
  const bool is_negative = serializer.pass(number.sign() < 0);
  const std::string digits = serializer.pass(number.digits());
  if (serializer.is_reading()) number = BigInteger::from_digits(digits) * (is_negative ? -1 : 1);
}

}  // namespace

// A sum of floats, as coefficient * 2^exponent.
class BinarySum {
 public:
  void add(double term) {
    if (term == 0) return;
    int exponent = 0;
    const auto mantissa = static_cast<std::int64_t>(std::ldexp(std::frexp(term, &exponent), 53));
    exponent -= 53;
    if (coefficient_.sign() == 0) exponent_ = exponent;
    if (exponent < exponent_) coefficient_ = coefficient_ * power_of_two(std::exchange(exponent_, exponent) - exponent);
    coefficient_ = coefficient_ + (mantissa * power_of_two(exponent - exponent_));
  }

  [[nodiscard]] Decimal exactly() const {
    if (exponent_ >= 0) return {coefficient_ * power_of_two(exponent_)};
    return {coefficient_ * BigInteger::power(5, -exponent_), -exponent_};
  }
  void transfer(Serializer& serializer) {
    transfer_integer(coefficient_, serializer);
    serializer(exponent_);
  }

 private:
  static BigInteger power_of_two(int exponent) {
    return exponent < 127 ? BigInteger(Int128{1} << exponent) : BigInteger::power(2, exponent);
  }

  BigInteger coefficient_;
  int exponent_ = 0;
};

namespace {

constexpr std::array<std::string_view, 3> kNonFiniteNumbers{"NaN", "Infinity", "-Infinity"};

std::size_t non_finite_index(const Value& number) {
  if (!is_floating(number.kind()))
    return std::ranges::find(kNonFiniteNumbers, number.bytes()) - kNonFiniteNumbers.begin();
  if (std::isnan(number.floating())) return 0;
  return number.floating() > 0 ? 1 : 2;
}

}  // namespace

struct ExactSum::Rest : Counted {
  // The result's type and scale follow from which of these are there.
  struct Sort {
    TypeKind kind;
    int scale;
    std::int64_t count;
  };

  void count(TypeKind kind, int scale, int times) {
    const auto found =
        std::ranges::find_if(sorts, [&](const Sort& sort) { return sort.kind == kind && sort.scale == scale; });
    if (found == sorts.end()) {
      sorts.push_back({kind, scale, times});
    } else {
      found->count += times;
      if (found->count == 0) sorts.erase(found);
    }
  }

  std::vector<Sort> sorts;
  Decimal exact;
  BinarySum floats;
  std::array<std::int64_t, kNonFiniteNumbers.size()> non_finite_counts{};
  Int128 months = 0;
  Int128 days = 0;
  Int128 micros = 0;
};

void ExactSum::change(const Value& term, int times) {
  if (!is_exact(term.kind()) || term.has_bytes()) return change_rest(term, times);
  if (kind_ == TypeKind::kNull) {
    kind_ = term.kind();
    scale_ = term.scale();
  }
  if (term.kind() != kind_ || term.scale() != scale_) return change_rest(term, times);
  total_ += Int128{term.integer()} * times;
  count_ += times;
}

void ExactSum::make_rest() {
  if (!rest_) rest_ = {new Rest, [](Rest* rest) { delete rest; }};
}

void ExactSum::transfer(Serializer& serializer) {
  serializer(total_, count_, scale_, kind_);
  if (!serializer.pass(rest_ != nullptr)) return;
  make_rest();
  transfer_integer(rest_->exact.coefficient, serializer);
  serializer(rest_->sorts, rest_->exact.scale, rest_->floats, rest_->non_finite_counts, rest_->months, rest_->days,
             rest_->micros);
}

void ExactSum::change_rest(const Value& term, int times) {
  make_rest();
  int scale = 0;
  if (term.kind() == TypeKind::kInterval) {
    const Interval interval = Interval::of(term);
    rest_->months += Int128{interval.months} * times;
    rest_->days += Int128{interval.days} * times;
    rest_->micros += Int128{interval.micros} * times;
  } else if (!is_finite_number(term)) {
    rest_->non_finite_counts[non_finite_index(term)] += times;
  } else if (is_floating(term.kind())) {
    rest_->floats.add(term.floating() * times);
  } else {
    const Decimal number = Decimal::of(term);
    scale = number.scale;
    rest_->exact = times > 0 ? rest_->exact + number : rest_->exact - number;
  }
  rest_->count(term.kind(), scale, times);
  if (rest_->sorts.empty()) rest_.reset();
}

Value ExactSum::result(bool is_average, Scratch& scratch) const try {
  std::int64_t count = count_;
  TypeKind kind = count == 0 ? TypeKind::kNull : kind_;
  int scale = count == 0 ? 0 : scale_;
  Decimal total{total_, scale_};
  if (rest_) {
    for (const Rest::Sort& sort : rest_->sorts) {
      count += sort.count;
      kind = std::max(kind, sort.kind);
      scale = std::max(scale, sort.scale);
    }
    total = (total + rest_->exact).rounded(scale);
    for (std::size_t index = 0; index < kNonFiniteNumbers.size(); ++index) {
      if (rest_->non_finite_counts[index] > 0) total = total + Decimal::parse(kNonFiniteNumbers[index]);
    }
  }
  if (count == 0) return {};

  const auto divisor = static_cast<double>(count);
  if (kind == TypeKind::kInterval) {
    const Interval interval = Interval::checked(rest_->months, rest_->days, rest_->micros);
    return (is_average ? interval.divided_by(divisor) : interval).to_value(scratch);
  }
  if (is_floating(kind)) {
    // Reading the exact digits rounds once, and correctly.
    const Value sum = parse_floating(is_average ? TypeKind::kDouble : kind, (total + rest_->floats.exactly()).text());
    return is_average ? Value::of_floating(TypeKind::kDouble, sum.floating() / divisor) : sum;
  }
  if (is_average) return (total / Decimal{count}).to_value(scratch);
  const Value sum = total.to_value(scratch);
  if (kind >= TypeKind::kBigint) return sum;
  if (sum.has_bytes()) throw_out_of_range(TypeKind::kBigint);
  return sum.as(TypeKind::kBigint);
} catch (const ValueError& error) {
  return error_value(error.what(), scratch);
}

}  // namespace keyfold::query
