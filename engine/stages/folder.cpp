#include "engine/stages/folder.h"

#include "engine/stages/ledger.h"

namespace keyfold {

Row Folder::fold_otherwise(const Children& children) {
  using Fold = OperatorPlan::Fold;
  if (aggregator_) return row_of_text(aggregator_->result(*children.totals));
  if (plan_.fold == Fold::kOnly && children.rows.has_several())
    return row_of_text(kFaultMark + plan_.second_child_fault);
  if (plan_.fold != Fold::kArray) {
    Row first;
    children.rows.for_each_after({}, [&first](const Row& child) { return !(first = child.share()); });
    return first;
  }
  // In a pass of their own, the children's cache misses overlap.
  std::vector<Row> fetched;
  values_.clear();
  children.rows.for_each_after({}, [&, is_stored = children.rows.is_stored()](const Row& child) {
    if (is_stored) fetched.push_back(child.share());
    values_.push_back(child.value());
    return true;
  });
  return Row::of_array(values_);
}

void Folder::transfer(Children& children, Row& folded, Serializer& serializer) {
  if (!aggregator_) {
    children.rows.transfer(serializer, {edge_.sort});
  } else if (serializer.pass(children.totals != nullptr)) {
    aggregator_->transfer(children.totals, serializer);
  }
  if (!serializer.pass(folded.has_same_parts(children.rows.sole()))) {
    serializer(folded);
  } else if (serializer.is_reading()) {
    folded = children.rows.sole().share();
  }
}

}  // namespace keyfold
