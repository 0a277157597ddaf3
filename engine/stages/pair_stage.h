// One shard of a join that multiplies rows: both sides' rows for each match value that it owns.
//
// It keeps no pairs. To take one back, it computes it again. For a left join:
//
//   step 1   put left c1 under "1"                       (c1, null)
//   step 2   put right o7, put right o8 under "1"        (c1, null) gone, (c1, o7), (c1, o8)
//   step 3   erase right o7                              (c1, o7) gone
#pragma once

#include <array>

#include "engine/stages/change_stage.h"
#include "engine/stages/ranked_rows.h"
#include "engine/stages/row_sender.h"

namespace keyfold {

class PairStage final : public ChangeStage {
 public:
  PairStage(const ShardContext& context, std::uint32_t index);

  void save(Save& save) override { groups_.save(save); }
  void spill() override { groups_.spill(); }
  void transfer(Serializer& serializer) override { serializer(groups_); }
  void trace(const RowTest& is_wanted, const FollowInput& follow) override;

 private:
  using Ref = Arena::Ref;

  struct Group {
    std::array<RankedRows, 2> sides;
    std::uint16_t key_size = 0;
  };
  // How far a change has come through the other side, which may have millions of rows.
  struct Walk {
    RankedRow last{};  // No row unless it has paused.
    std::uint32_t match_count = 0;
  };

  void prefetch(LookAhead<Change> ahead) const override;
  [[nodiscard]] bool apply(Change& change, WorkBudget& budget) override;
  [[nodiscard]] bool close_step(Step step, WorkBudget& budget) override;

  void pair_up(const Change& change, const RankedRows& others, const RankedRow& other);
  // `right` may be no row, and so may the result.
  [[nodiscard]] Row output_of(const Row& left, const Row& right);
  void send(const Change& cause, bool is_put, const Row& left, const Row& right);

  std::unique_ptr<RowProgram> program_;
  std::unique_ptr<RowProgram> condition_;  // May be null.
  RowSender sender_;
  DerivedKey key_;
  StateMap<Group> groups_;
  Walk walk_;
};

}  // namespace keyfold
