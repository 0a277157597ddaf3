// Gives rows for each row of its inputs on this shard, and keeps none: UNION ALL, and a row for each array element.
//
//   step 1   put {"id":1,"tags":["a","b"]}               (1, a), (1, b)
//   step 2   erase it                                    (1, a) gone, (1, b) gone
#pragma once

#include <vector>

#include "engine/stages/change_stage.h"
#include "engine/stages/row_sender.h"

namespace keyfold {

class MapStage final : public ChangeStage {
 public:
  MapStage(const ShardContext& context, std::uint32_t index);

  void trace(const RowTest& is_wanted, const FollowInput& follow) override;

 private:
  template <class Visit>
  void for_each_output(std::uint32_t input, const Row& row, Visit visit);
  void prefetch(LookAhead<Change> ahead) const override {
    ahead.by(1, [](const Change& change) { change.row.prefetch(); });
  }
  [[nodiscard]] bool apply(Change& change, WorkBudget& budget) override;
  [[nodiscard]] bool close_step(Step step, WorkBudget& budget) override;

  std::vector<std::unique_ptr<RowProgram>> programs_;  // By input.
  RowSender sender_;
  DerivedKey key_;
};

}  // namespace keyfold
