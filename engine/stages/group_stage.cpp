#include "engine/stages/group_stage.h"

#include <algorithm>

namespace keyfold {

GroupStage::GroupStage(const ShardContext& context, std::uint32_t index)
    : ChangeStage(context, index),
      folder_(plan_),
      program_(make_program(0)),
      sender_(context, outbox_, {false, index}),
      groups_(context.store, store_prefix(),
              {.transfer =
                   [this](Ref ref, Serializer& serializer) {
                     Group& group = groups_.entry(ref);
                     folder_.transfer(group.children, group.published, serializer);
                     serializer(group.number, group.touch);
                   }}),
      numbers_(context.store, store_prefix(1)),
      touched_(context.store) {}

void GroupStage::spill() {
  touched_.spill(groups_);
  groups_.spill();
  numbers_.spill();
}

void GroupStage::prefetch(LookAhead<Change> ahead) const {
  prefetch_groups(groups_, ahead);
  ahead.by(1, [this](const Change& change) {
    const Ref ref = groups_.guess(change.match_hash);
    if (ref == Arena::kNone) return;
    prefetch_line(groups_.entry(ref).children.totals.get());
    groups_.entry(ref).published.prefetch();
  });
}

bool GroupStage::apply(Change& change, WorkBudget& /*budget*/) {
  const Ref ref = groups_.find_or_insert(change.row.part(folder_.match_part()), change.match_hash);
  Group& group = groups_.entry(ref);
  touched_.touch(group.touch, ref, change.ordinal);
  if (group.number == 0) group.number = numbers_.take();
  if (change.kind == Change::Kind::kPutChild) {
    folder_.put(group.children, std::move(change.row));
  } else {
    folder_.erase(group.children, change.row);
  }
  return true;
}

bool GroupStage::close_step(Step step, WorkBudget& budget) {
  const bool is_done = touched_.drain(groups_, budget, [&](const Touch& touch) {
    Group& group = groups_.entry(touch.ref);
    if (Row row = row_of(touch.ref); (row || group.published) && !row.has_same_parts(group.published)) {
      budget.spend_bytes(row.size_bytes());
      sender_.replace({step, touch.ordinal}, group.number, group.published, row);
      group.published = std::move(row);
    }
    group.touch = {};
    if (!group.children.empty()) return true;
    numbers_.give_back(group.number);
    groups_.erase(touch.ref);
    return true;
  });
  if (is_done) sender_.close_step();
  return is_done;
}

void GroupStage::trace(const RowTest& is_wanted, const FollowInput& follow) {
  WantedRows wanted;
  groups_.for_each([&](Ref ref) {
    if (const Row& row = groups_.entry(ref).published; row && is_wanted(row)) wanted.add_part(groups_.key(ref));
  });
  wanted.follow_matches(plan_.inputs.front(), follow);
}

Row GroupStage::row_of(Ref ref) {
  Row folded = folder_.fold(groups_.entry(ref).children);
  if (!folded) return {};
  if (program_) {
    const RowParts parts = program_->run(folded, {});
    if (parts.empty()) return {};
    parts[kKeyPart] = groups_.key(ref);
    return {parts, false};
  }
  if (!is_fault(folded.value()) || plan_.kind != OperatorPlan::Kind::kKey) return folded;
  // Its documents look for the body and the key where a child has them.
  const Edge& edge = plan_.inputs.front();
  std::vector<std::string_view> parts(std::size_t{std::max(edge.body, edge.match)} + 1, folded.value());
  parts[edge.match] = groups_.key(ref);
  return {parts, false};
}

}  // namespace keyfold
