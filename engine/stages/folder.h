// Keeps the children that share a match value, and folds them into one row. Joins and groups both do that.
//
// Owned by one stage, which has a Children for each match value.
#pragma once

#include <memory>
#include <vector>

#include "engine/core/assert.h"
#include "engine/plan.h"
#include "engine/state/small_set.h"

namespace keyfold {

class Folder {
 public:
  struct ChildOrder {
    PartIndex sort_part;
    bool operator()(const Row& left, const Row& right) const {
      const int order = left.part(sort_part).compare(right.part(sort_part));
      return order != 0 ? order < 0 : left.part(kKeyPart) < right.part(kKeyPart);
    }
    [[nodiscard]] std::string bytes_of(const Row& row) const {
      std::string order;
      append_order_prefix(order, row.part(sort_part));
      return order.append(row.part(kKeyPart));
    }
  };
  struct IsNoRow {
    bool operator()(const Row& row) const { return !row; }
  };
  struct Children {
    [[nodiscard]] bool empty() const { return rows.empty() && !totals; }

    SmallSet<Row, ChildOrder, IsNoRow> rows;
    std::unique_ptr<Aggregator::State> totals;  // Aggregates keep this in place of the rows.
  };

  explicit Folder(const OperatorPlan& plan)
      : plan_(plan), edge_(plan.inputs.back()), aggregator_(plan.make_aggregator ? plan.make_aggregator() : nullptr) {}

  [[nodiscard]] PartIndex match_part() const { return edge_.match; }

  void put(Children& children, Row child) {
    if (aggregator_) {
      aggregator_->add(children.totals, child);
    } else {
      children.rows.put(std::move(child), {edge_.sort});
    }
  }
  void erase(Children& children, const Row& child) {
    KEYFOLD_ASSERT(aggregator_ ? children.totals != nullptr : children.rows.contains(child, {edge_.sort}),
                   "a child is erased where it was put");
    if (aggregator_) {
      aggregator_->remove(children.totals, child);
    } else {
      children.rows.erase(child);
    }
  }

  // One of the children, or a row that has only a value. No row if there are no children.
  [[nodiscard]] Row fold(const Children& children) {
    if (children.empty()) return {};
    if (plan_.fold != OperatorPlan::Fold::kLast) return fold_otherwise(children);
    Row last;
    children.rows.visit_last([&last](const Row& child) { last = child.share(); });
    return last;
  }
  // For two results of fold().
  [[nodiscard]] bool is_same(const Row& left, const Row& right) const {
    if (!left || !right) return !left && !right;
    const bool are_scanned = edge_.is_computed && left.part_count() > edge_.body && right.part_count() > edge_.body;
    return are_scanned ? edge_.has_same_body(left, right) : left.value() == right.value();
  }

  // `folded` is often the only child, and is then stored once.
  void transfer(Children& children, Row& folded, Serializer& serializer);

 private:
  [[nodiscard]] Row fold_otherwise(const Children& children);

  const OperatorPlan& plan_;
  const Edge& edge_;
  std::unique_ptr<Aggregator> aggregator_;
  std::vector<std::string_view> values_;
};

}  // namespace keyfold
