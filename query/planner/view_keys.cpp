#include "query/planner/view_keys.h"

#include <fmt/core.h>

#include <algorithm>
#include <array>

namespace keyfold::query {
namespace {

using SegmentKind = OperatorPlan::Kind;

constexpr const char* kNotInRow = "its rows do not tell the view's key";

// Equal values of other types may be written differently, as 1 and 1.0 are, and so give keys in different partitions.
bool are_written_alike(const Type& left, const Type& right) {
  constexpr std::array kKinds{TypeKind::kBoolean, TypeKind::kText,      TypeKind::kUuid,        TypeKind::kDate,
                              TypeKind::kTime,    TypeKind::kTimestamp, TypeKind::kTimestampTz, TypeKind::kEnum};
  return (is_integer(left.kind) && is_integer(right.kind)) ||
         (left.kind == right.kind && std::ranges::count(kKinds, left.kind) > 0);
}

// Null unless it is a column, under casts that do not change how it is written.
ExprPtr as_column(const ExprPtr& expr) {
  if (expr->kind == Expr::Kind::kColumn) return expr;
  const bool is_mere_cast = column_behind(*expr) && are_written_alike(expr->type, expr->args.front()->type);
  return is_mere_cast ? as_column(expr->args.front()) : nullptr;
}

bool is_column(const ExprPtr& expr, const ExprPtr& column) {
  const ExprPtr found = as_column(expr);
  return found && found->column == column->column;
}

KeyInScan spelling_obstacle(const ExprPtr& value) {
  const std::string name = describe(*value);
  if (value->type.kind == TypeKind::kAny) return {.obstacle = fmt::format("{} has no declared type", name)};
  return {.obstacle = fmt::format("equal values of {} may be written differently", name)};
}

// With what the segment itself defines written out.
ExprPtr before_steps(const Segment& segment, const ExprPtr& expr) {
  if (expr->kind == Expr::Kind::kCall) {
    Exprs args;
    for (const ExprPtr& arg : expr->args) args.push_back(before_steps(segment, arg));
    return args == expr->args ? expr : with_args(*expr, std::move(args));
  }
  for (const Segment::Step& step : segment.steps) {
    const auto* definition = std::get_if<Definition>(&step.instruction);
    if (expr->kind == Expr::Kind::kColumn && definition != nullptr && definition->column == expr->column &&
        definition->expr)
      return before_steps(segment, definition->expr);
  }
  return expr;
}

KeyInScan within(const Segment& input, const KeyInScan& key) {
  const auto is_given = [&input](const ExprPtr& value) { return includes(input.columns, columns_in(value)); };
  return std::ranges::all_of(key.values, is_given) ? key : KeyInScan{.obstacle = kNotInRow};
}

// The key in terms of `to`, where each of those equals its own of `from`. Values that `kept` has need no other term.
KeyInScan across(const KeyInScan& key, const MatchTerms& from, const MatchTerms& to, const ColumnSet& kept = {}) {
  KeyInScan result{.obstacle = key.obstacle};
  for (const ExprPtr& value : key.values) {
    if (includes(kept, columns_in(value))) {
      result.values.push_back(value);
      continue;
    }
    const ExprPtr column = as_column(value);
    const auto term =
        std::ranges::find_if(from, [&](const MatchTerm& each) { return column && is_column(each.expr, column); });
    if (term == from.end()) return {.obstacle = kNotInRow};
    const ExprPtr& other = to[term - from.begin()].expr;
    if (!are_written_alike(value->type, other->type))
      return spelling_obstacle(other->type.kind == TypeKind::kAny ? other : value);
    result.values.push_back(other);
  }
  return result;
}

bool is_inner(const Segment& segment, std::size_t input) {
  return std::ranges::any_of(segment.steps, [input](const Segment::Step& step) {
    const auto* load = std::get_if<Load>(&step.instruction);
    return load != nullptr && load->input == input && load->is_required;
  });
}

class KeyFollower {
 public:
  // True if the segment then gives no row of another slice. Only such rows may lose their matches: the others would be
  // computed without them, and might fail.
  bool follow(const Segment& segment, KeyInScan key) {
    for (ExprPtr& value : key.values) value = before_steps(segment, value);
    if (segment.scan) return (found[&segment] = std::move(key)).obstacle.empty();
    if (segment.plan.kind == SegmentKind::kDocument) return follow_document(segment, key);
    if (segment.plan.kind == SegmentKind::kPair) return follow_pair(segment, key);
    bool is_divided = !segment.inflows.empty();
    for (const Inflow& inflow : segment.inflows) {
      const KeyInScan own = inflow.match ? across(key, inflow.match->terms, inflow.match->terms) : key;
      is_divided = follow(*inflow.from, within(*inflow.from, own)) && is_divided;
    }
    return is_divided;
  }

  std::map<const Segment*, KeyInScan> found;

 private:
  bool follow_document(const Segment& segment, const KeyInScan& key) {
    const Segment& rows = *segment.inflows.front().from;
    KeyInScan own = within(rows, key);
    for (std::size_t index = 0; index < segment.lookups.size() && !own.obstacle.empty(); ++index) {
      const Lookup& lookup = segment.lookups[index];
      if (!is_inner(segment, index + 1) || !lookup.children.match) continue;
      const KeyInScan mapped = across(key, lookup.children.match->terms, lookup.parent_match.terms, rows.columns);
      if (mapped.obstacle != kNotInRow) own = within(rows, mapped);
    }
    const bool is_divided = follow(rows, own);
    for (const Lookup& lookup : segment.lookups) follow_matches(own, is_divided, lookup.parent_match, lookup.children);
    return is_divided;
  }

  bool follow_pair(const Segment& segment, const KeyInScan& key) {
    const Inflow& left = segment.inflows.front();
    const Inflow& right = segment.inflows.back();
    const MatchPart left_match = left.match.value_or(MatchPart());
    const MatchPart right_match = right.match.value_or(MatchPart());
    if (segment.plan.keeps_unmatched) {
      const KeyInScan own = within(*left.from, key);
      const bool is_divided = follow(*left.from, own);
      follow_matches(own, is_divided, left_match, right);
      return is_divided;
    }
    const auto follow_side = [&](const Segment& side, const MatchPart& others, const MatchPart& own) {
      return follow(side, within(side, across(key, others.terms, own.terms, side.columns)));
    };
    const bool is_left_divided = follow_side(*left.from, right_match, left_match);
    return follow_side(*right.from, left_match, right_match) || is_left_divided;
  }

  void follow_matches(const KeyInScan& key, bool is_divided, const MatchPart& match, const Inflow& children) {
    KeyInScan own = across(key, match.terms, children.match.value_or(MatchPart()).terms);
    if (!is_divided && own.obstacle.empty()) own = {.obstacle = kNotInRow};
    follow(*children.from, within(*children.from, own));
  }
};

}  // namespace

std::map<const Segment*, KeyInScan> find_key_in_scans(const Segment& root, const Exprs& values) {
  KeyFollower follower;
  follower.follow(root, {values, values.empty() ? kNotInRow : ""});
  return std::move(follower.found);
}

}  // namespace keyfold::query
