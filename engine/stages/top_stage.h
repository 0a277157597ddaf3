// One shard of a LIMIT for each match value: it keeps all the children in order, and passes on those in the window.
//
// With a limit of 2:
//
//   step 1   put a, put c, put d                         a, c
//   step 2   put b                                       c gone, b
//   step 3   erase a                                     a gone, c
#pragma once

#include "engine/stages/change_stage.h"
#include "engine/stages/ranked_rows.h"
#include "engine/stages/row_sender.h"
#include "engine/state/ref_queue.h"

namespace keyfold {

class TopStage final : public ChangeStage {
 public:
  TopStage(const ShardContext& context, std::uint32_t index);

  void save(Save& save) override { groups_.save(save); }
  void spill() override;
  void transfer(Serializer& serializer) override { serializer(groups_); }
  void trace(const RowTest& is_wanted, const FollowInput& follow) override;

 private:
  using Ref = Arena::Ref;
  using Window = CountedVector<RankedRow>;

  struct Group {
    RankedRows children;
    Window window;  // As it was last passed on.
    std::uint16_t key_size = 0;
    bool is_touched = false;
  };

  void prefetch(LookAhead<Change> ahead) const override;
  [[nodiscard]] bool apply(Change& change, WorkBudget& budget) override;
  [[nodiscard]] bool close_step(Step step, WorkBudget& budget) override;

  // It may be no row.
  [[nodiscard]] Row output_of(const Row& child);
  void move_window(Group& group, RowSender::Cause cause);
  // Calls `visit(const Row&)` for the output of each of `rows` that `others` lacks.
  template <class Visit>
  void for_each_not_in(const Window& rows, const Window& others, Visit visit);

  const Edge& edge_;
  std::unique_ptr<RowProgram> program_;
  RowSender sender_;
  DerivedKey key_;
  StateMap<Group> groups_;
  RefQueue<Touch> touched_;
  Window window_;
};

}  // namespace keyfold
