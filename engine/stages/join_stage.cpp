#include "engine/stages/join_stage.h"

#include <algorithm>
#include <limits>

namespace keyfold {
namespace {

constexpr std::uint64_t kNoOrdinal = std::numeric_limits<std::uint64_t>::max();

}  // namespace

JoinStage::JoinStage(const ShardContext& context, std::uint32_t index)
    : ChangeStage(context, index),
      folder_(plan_),
      parent_match_part_(plan_.inputs.front().match),
      use_(context.run.plan.uses_of({false, index}).front()),
      route_(outbox_.add_route(use_)),
      groups_(context.store, store_prefix(),
              {.transfer =
                   [this](Ref ref, Serializer& serializer) {
                     Group& group = groups_.entry(ref);
                     folder_.transfer(group.children, group.fragment, serializer);
                     group.parents.transfer(serializer, {});
                     serializer(group.touch, group.is_stale, group.has_new_fragment);
                   }}),
      touched_(context.store),
      added_parents_(context.store) {}

void JoinStage::spill() {
  touched_.spill(groups_);
  added_parents_.spill(groups_);
  groups_.spill();
}

void JoinStage::prefetch(LookAhead<Change> ahead) const {
  prefetch_groups(groups_, ahead);
  ahead.by(1, [this](const Change& change) {
    const Ref ref = groups_.guess(change.match_hash);
    if (ref == Arena::kNone) return;
    groups_.entry(ref).children.rows.sole().prefetch_to_count();
    groups_.entry(ref).fragment.prefetch_to_count();
    groups_.entry(ref).parents.prefetch();
    touched_.prefetch(groups_.entry(ref).touch);
  });
}

bool JoinStage::apply(Change& change, WorkBudget& /*budget*/) {
  const bool is_parent = change.kind == Change::Kind::kAddParent || change.kind == Change::Kind::kRemoveParent;
  const Ref ref =
      groups_.find_or_insert(change.row.part(is_parent ? parent_match_part_ : folder_.match_part()), change.match_hash);
  Group& group = groups_.entry(ref);
  touched_.touch(group.touch, ref, is_parent ? kNoOrdinal : change.ordinal);
  if (!is_parent) group.is_stale = true;

  if (change.kind == Change::Kind::kAddParent) {
    KEYFOLD_ASSERT(!group.parents.contains(change.id, {}), "a parent is added once");
    group.parents.put(change.id, {});
    // Without a fragment, any that it gets is new, and goes to all.
    if (group.fragment) added_parents_.push({ref, change.id, change.ordinal});
  } else if (change.kind == Change::Kind::kRemoveParent) {
    KEYFOLD_ASSERT(group.parents.contains(change.id, {}), "a parent is removed from the group that it is in");
    group.parents.erase(change.id);
  } else if (change.kind == Change::Kind::kPutChild) {
    folder_.put(group.children, std::move(change.row));
  } else {
    folder_.erase(group.children, change.row);
  }
  return true;
}

bool JoinStage::close_step(Step step, WorkBudget& budget) {
  const auto answer = [&](const AddedParent& added) {
    Group& group = groups_.entry(added.ref);
    refresh(group);
    if (group.fragment && !group.has_new_fragment && group.parents.contains(added.parent, {}))
      send_fragment(added.parent, group.fragment, step, added.ordinal, 0);
    return true;
  };
  const auto close_group = [&](const Touch& touch) {
    // What a long step touched has left the cache.
    if (const Touch* upcoming = touched_.upcoming(8)) groups_.entry(upcoming->ref).children.rows.sole().prefetch();
    Group& group = groups_.entry(touch.ref);
    refresh(group);
    if (group.has_new_fragment && !broadcast(group, step, touch.ordinal, budget)) return false;
    group.touch = {};
    group.has_new_fragment = false;
    if (group.parents.empty() && group.children.empty()) groups_.erase(touch.ref);
    return true;
  };
  return added_parents_.drain(groups_, budget, answer) && touched_.drain(groups_, budget, close_group);
}

void JoinStage::refresh(Group& group) {
  if (group.parents.empty()) {
    group.fragment = {};
    group.is_stale = true;
    return;
  }
  if (!group.is_stale) return;
  group.is_stale = false;
  Row fragment = folder_.fold(group.children);
  if (folder_.is_same(fragment, group.fragment)) return;
  group.fragment = std::move(fragment);
  group.has_new_fragment = true;
}

bool JoinStage::broadcast(const Group& group, Step step, std::uint64_t ordinal, WorkBudget& budget) {
  // The parents share the fragment, so only the first one pays for it.
  std::size_t new_bytes = IsNoId()(last_parent_) ? group.fragment.size_bytes() : 0;
  budget.spend_bytes(new_bytes);
  const bool is_done = group.parents.for_each_after(RowId(last_parent_), [&](RowId parent) {
    send_fragment(parent, group.fragment, step, ordinal, std::exchange(new_bytes, 0));
    last_parent_ = parent;
    budget.spend();
    return !budget.is_spent();
  });
  if (is_done) last_parent_ = {};
  return is_done;
}

void JoinStage::send_fragment(RowId parent, const Row& fragment, Step step, std::uint64_t ordinal,
                              std::size_t new_bytes) {
  if (fragment) stats_.matches.add();
  outbox_.send(route_, parent.shard,
               {.step = step,
                .ordinal = ordinal,
                .row = fragment.share(),
                .id = parent,
                .input = use_.input,
                .kind = Change::Kind::kSetFragment},
               new_bytes);
}

}  // namespace keyfold
