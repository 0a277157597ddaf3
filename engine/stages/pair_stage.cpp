#include "engine/stages/pair_stage.h"

namespace keyfold {

PairStage::PairStage(const ShardContext& context, std::uint32_t index)
    : ChangeStage(context, index),
      program_(make_program(0)),
      condition_(make_program(1)),
      sender_(context, outbox_, {false, index}),
      groups_(context.store, store_prefix(), {.transfer = [this](Ref ref, Serializer& serializer) {
                for (RankedRows& side : groups_.entry(ref).sides) serializer(side);
              }}) {}

void PairStage::prefetch(LookAhead<Change> ahead) const { prefetch_groups(groups_, ahead); }

bool PairStage::apply(Change& change, WorkBudget& budget) {
  const Ref ref = groups_.find_or_insert(change.row.part(plan_.inputs[change.input].match), change.match_hash);
  Group& group = groups_.entry(ref);
  const RankedRows& others = group.sides[1 - change.input];
  const RankedRow after = std::exchange(walk_.last, {});
  const bool is_walked = others.for_each_after(after.row ? &after : nullptr, [&](const RankedRow& other) {
    pair_up(change, others, other);
    budget.spend();
    if (budget.is_spent()) walk_.last = RankedRow(other.row.share(), kKeyPart);
    return !budget.is_spent();
  });
  if (!is_walked) return false;

  const bool is_put = change.kind == Change::Kind::kPutChild;
  if (change.input == 0 && plan_.keeps_unmatched && walk_.match_count == 0) send(change, is_put, change.row, {});
  RankedRows& side = group.sides[change.input];
  RankedRow ranked(std::move(change.row), kKeyPart);
  ranked.match_count = std::exchange(walk_.match_count, 0);
  KEYFOLD_ASSERT(side.contains(ranked) != is_put, "a row is put once, and erased where it was put");
  if (is_put) {
    side.put(std::move(ranked));
  } else {
    side.erase(ranked);
  }
  if (group.sides[0].empty() && group.sides[1].empty()) groups_.erase(ref);
  return true;
}

bool PairStage::close_step(Step /*step*/, WorkBudget& /*budget*/) {
  sender_.close_step();
  return true;
}

void PairStage::pair_up(const Change& change, const RankedRows& others, const RankedRow& other) {
  const bool is_put = change.kind == Change::Kind::kPutChild;
  const bool is_left = change.input == 0;
  const Row& left = is_left ? change.row : other.row;
  const Row& right = is_left ? other.row : change.row;
  if (condition_ && condition_->run(left, {&right, 1}).empty()) return;
  ++walk_.match_count;
  const bool pads = !is_left && plan_.keeps_unmatched;
  if (pads && is_put && other.match_count++ == 0) send(change, false, left, {});
  send(change, is_put, left, right);
  if (pads && !is_put && --other.match_count == 0) send(change, true, left, {});
  if (pads) others.update(other);
}

void PairStage::trace(const RowTest& is_wanted, const FollowInput& follow) {
  std::array<WantedRows, 2> wanted;
  const auto look_at = [&](const Row& left, const Row& right) {
    if (const Row pair = output_of(left, right); !pair || !is_wanted(pair)) return;
    wanted[0].add(left);
    if (right) wanted[1].add(right);
  };
  groups_.for_each([&](Ref ref) {
    const std::array<RankedRows, 2>& sides = groups_.entry(ref).sides;
    sides[0].for_each_after(nullptr, [&](const RankedRow& left) {
      if (plan_.keeps_unmatched && left.match_count == 0) look_at(left.row, {});
      return sides[1].for_each_after(nullptr, [&](const RankedRow& right) {
        if (!condition_ || !condition_->run(left.row, {&right.row, 1}).empty()) look_at(left.row, right.row);
        return true;
      });
    });
  });
  for (std::size_t side = 0; side < wanted.size(); ++side) wanted[side].follow(plan_.inputs[side], follow);
}

Row PairStage::output_of(const Row& left, const Row& right) {
  const RowParts parts = program_->run(left, {&right, 1});
  if (parts.empty()) return {};
  parts[kKeyPart] = key_.of(
      {left.part(plan_.inputs.front().match), left.part(kKeyPart), right ? "+" : "", part_or_nothing(right, kKeyPart)});
  return {parts, false};
}

void PairStage::send(const Change& cause, bool is_put, const Row& left, const Row& right) {
  if (right) stats_.matches.add();
  const Row pair = output_of(left, right);
  if (!pair) return;
  const Row none;
  sender_.replace({cause.step, cause.ordinal}, 0, is_put ? none : pair, is_put ? pair : none);
}

}  // namespace keyfold
