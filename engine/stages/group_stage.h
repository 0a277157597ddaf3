// One shard of a grouping: a numbered row for each match value that it owns and that has children.
//
// With count(*) for each city:
//
//   step 1   put child under "Oslo", twice               row 1: Oslo, 2
//   step 2   erase one, put one under "Bergen"           row 1: Oslo, 1; row 2: Bergen, 1
//   step 3   erase the other                             row 1 gone
//
// With the fold kOnly and no program, it passes its child on as it is. That numbers rows for their documents, and
// brings a view's documents to the shards that own their keys.
#pragma once

#include "engine/stages/change_stage.h"
#include "engine/stages/folder.h"
#include "engine/stages/row_numbers.h"
#include "engine/stages/row_sender.h"
#include "engine/state/ref_queue.h"

namespace keyfold {

class GroupStage final : public ChangeStage {
 public:
  GroupStage(const ShardContext& context, std::uint32_t index);

  void save(Save& save) override { groups_.save(save); }
  void spill() override;
  void transfer(Serializer& serializer) override { serializer(groups_, numbers_); }
  void trace(const RowTest& is_wanted, const FollowInput& follow) override;

 private:
  using Ref = Arena::Ref;

  struct Group {
    Folder::Children children;
    Row published;
    std::uint32_t number = 0;
    TouchMark touch;
    std::uint16_t key_size = 0;
  };

  void prefetch(LookAhead<Change> ahead) const override;
  [[nodiscard]] bool apply(Change& change, WorkBudget& budget) override;
  [[nodiscard]] bool close_step(Step step, WorkBudget& budget) override;

  [[nodiscard]] Row row_of(Ref ref);

  Folder folder_;
  std::unique_ptr<RowProgram> program_;
  RowSender sender_;
  StateMap<Group> groups_;
  RowNumbers numbers_;
  TouchQueue touched_;
};

}  // namespace keyfold
