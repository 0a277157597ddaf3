#include "engine/stages/top_stage.h"

namespace keyfold {

TopStage::TopStage(const ShardContext& context, std::uint32_t index)
    : ChangeStage(context, index),
      edge_(plan_.inputs.front()),
      program_(make_program(0)),
      sender_(context, outbox_, {false, index}),
      groups_(context.store, store_prefix(),
              {.transfer =
                   [this](Ref ref, Serializer& serializer) {
                     Group& group = groups_.entry(ref);
                     serializer(group.children, group.window, group.is_touched);
                   }}),
      touched_(context.store) {}

void TopStage::spill() {
  touched_.spill(groups_);
  groups_.spill();
}

void TopStage::prefetch(LookAhead<Change> ahead) const { prefetch_groups(groups_, ahead); }

bool TopStage::apply(Change& change, WorkBudget& /*budget*/) {
  const Ref ref = groups_.find_or_insert(change.row.part(edge_.match), change.match_hash);
  Group& group = groups_.entry(ref);
  RankedRow child(std::move(change.row), edge_.sort);
  // Most changes lie beyond a full window, and cannot move it.
  const bool is_beyond = !group.window.empty() && group.window.size() == plan_.limit && group.window.back() < child;
  if (!is_beyond && !std::exchange(group.is_touched, true)) touched_.push({ref, change.ordinal});
  KEYFOLD_ASSERT(group.children.contains(child) == (change.kind == Change::Kind::kEraseChild),
                 "a child is put once, and erased where it was put");
  if (change.kind == Change::Kind::kPutChild) {
    group.children.put(std::move(child));
  } else {
    group.children.erase(child);
  }
  return true;
}

bool TopStage::close_step(Step step, WorkBudget& budget) {
  const bool is_done = touched_.drain(groups_, budget, [&](const Touch& touch) {
    Group& group = groups_.entry(touch.ref);
    group.is_touched = false;
    move_window(group, {step, touch.ordinal});
    budget.spend(group.window.size());
    if (group.children.empty()) groups_.erase(touch.ref);
    return true;
  });
  if (is_done) sender_.close_step();
  return is_done;
}

void TopStage::move_window(Group& group, RowSender::Cause cause) {
  std::uint64_t passed_count = 0;
  group.children.for_each_after(nullptr, [&](const RankedRow& child) {
    if (window_.size() < plan_.limit && passed_count++ >= plan_.offset)
      window_.emplace_back(child.row.share(), edge_.sort);
    return window_.size() < plan_.limit;
  });
  for_each_not_in(group.window, window_, [&](const Row& row) { sender_.replace(cause, 0, row, {}); });
  for_each_not_in(window_, group.window, [&](const Row& row) { sender_.replace(cause, 0, {}, row); });
  group.window.assign(std::move_iterator(window_.begin()), std::move_iterator(window_.end()));
  window_.clear();
}

void TopStage::trace(const RowTest& is_wanted, const FollowInput& follow) {
  WantedRows wanted;
  groups_.for_each([&](Ref ref) {
    for (const RankedRow& child : groups_.entry(ref).window) {
      if (const Row row = output_of(child.row); row && is_wanted(row)) wanted.add(child.row);
    }
  });
  wanted.follow(edge_, follow);
}

Row TopStage::output_of(const Row& child) {
  const RowParts parts = program_->run(child, {});
  if (parts.empty()) return {};
  parts[kKeyPart] = key_.of({child.part(edge_.match), child.part(kKeyPart)});
  return {parts, false};
}

template <class Visit>
void TopStage::for_each_not_in(const Window& rows, const Window& others, Visit visit) {
  auto other = others.begin();
  for (const RankedRow& each : rows) {
    while (other != others.end() && *other < each) ++other;
    if (other != others.end() && !(each < *other) && edge_.has_same_body(each.row, other->row)) continue;
    if (const Row row = output_of(each.row)) visit(row);
  }
}

}  // namespace keyfold
