// One shard of a join: the parents and children that share each match value it owns.
//
// When a step closes, each group whose children changed is rendered once, and the fragment is
// shared by all its parents. A parent that joins an unchanged group is told alone; one that leaves
// is told nothing, since its document stage sees the match value change by itself.
//
//   step 1   add parent w1 under "1"                     (no children: nothing)
//   step 2   put child p9, put child p10 under "1"       w1: p10, or [p9,p10] with `many`
//   step 3   put child p9 again, changed                 nothing, or the new array with `many`
#pragma once

#include "engine/stages/change_stage.h"
#include "engine/stages/folder.h"
#include "engine/state/ref_queue.h"

namespace keyfold {

class JoinStage final : public ChangeStage {
 public:
  JoinStage(const ShardContext& context, std::uint32_t index);

  void save(Save& save) override { groups_.save(save); }
  void spill() override;
  void transfer(Serializer& serializer) override { serializer(groups_); }

 private:
  using Ref = Arena::Ref;

  struct IsNoId {
    bool operator()(RowId id) const { return id.number == 0; }
  };
  struct IdOrder {
    bool operator()(RowId left, RowId right) const { return left < right; }
    [[nodiscard]] static std::string bytes_of(RowId id) {
      std::string order;
      append_big_endian(order, (std::uint64_t{id.shard} << 32) | id.number);
      return order;
    }
  };

  struct Group {
    Folder::Children children;
    SmallSet<RowId, IdOrder, IsNoId> parents;
    Row fragment;  // What the parents were last told. Not kept up while there are none.
    TouchMark touch;
    std::uint16_t key_size = 0;
    bool is_stale = false;          // The children changed after `fragment` was rendered.
    bool has_new_fragment = false;  // In the step that is closing.
  };
  struct AddedParent {
    Ref ref;
    RowId parent;
    std::uint64_t ordinal;
  };

  void prefetch(LookAhead<Change> ahead) const override;
  [[nodiscard]] bool apply(Change& change, WorkBudget& budget) override;
  [[nodiscard]] bool close_step(Step step, WorkBudget& budget) override;

  // False if it had to stop.
  [[nodiscard]] bool broadcast(const Group& group, Step step, std::uint64_t ordinal, WorkBudget& budget);
  void refresh(Group& group);
  void send_fragment(RowId parent, const Row& fragment, Step step, std::uint64_t ordinal, std::size_t new_bytes);

  Folder folder_;
  const PartIndex parent_match_part_;
  const Use use_;  // By the parents' documents.
  Outbox::Route route_;
  StateMap<Group> groups_;
  TouchQueue touched_;  // With the ordinal of the first change to each one's children.
  RefQueue<AddedParent> added_parents_;
  RowId last_parent_;  // That was sent the new fragment of the group that is being closed.
};

}  // namespace keyfold
