// A table that stores its rows, and tells each place it is used in what changed.
//
// For prices joined into widgets by widget_id:
//
//   put price 7 (widget 1)     join: put child 7 under "1"
//   put price 7 (widget 2)     join: erase child 7 under "1", put child 7 under "2"
//   put widget 1               join: add parent under "1"; documents: set row
//   put widget 1 (renamed)     documents: set row
//
// A row's number stays its own until the step that deletes it closes.
#pragma once

#include <cstdint>
#include <vector>

#include "engine/stages/round_driver.h"
#include "engine/stages/row_store.h"

namespace keyfold {

class TableStage final : public RoundStage {
 public:
  TableStage(const ShardContext& context, std::uint32_t table);

  [[nodiscard]] Turn run() override;
  void restore(std::string_view key, std::uint64_t hash, std::string_view payload) override;
  void save(bool is_full) override;

 private:
  friend RoundDriver;

  struct Entry {
    Row row;
    std::uint32_t number = 0;  // From 1.
    std::uint16_t key_size = 0;
    bool is_in_reset = false;
    bool is_removed = false;  // In the open step.
  };
  struct ParentUse {
    Outbox::Route route;
    PartIndex match_part;
  };
  struct ChildUse {
    Outbox::Route route;
    const NodePlan* node;
  };

  // See RoundDriver.
  bool write(Ref ref, Op& op, const DecodedChunk& chunk);
  void hand_off(Ref ref, Handoff& handoff);
  void remove(Ref ref);
  void erase_unheld(Ref ref, std::string_view key);
  bool execute(Round::Command command, WorkBudget& budget);
  bool close_step(WorkBudget& budget);
  void prefetch(std::span<const Op> upcoming, const DecodedChunk& chunk) const;
  void update_stats();

  void assign_number(Entry& entry);
  void replace(Ref ref, Row row);
  void send_to_roots(Change::Kind kind, const Row& row);
  void send_change(RowId id, const Row& old_row, const Row& new_row);

  const ShardContext& context_;
  const std::uint32_t table_;
  TableStats& stats_;
  SavedEntries saved_;
  RowStore<Entry> rows_;
  std::size_t row_bytes_ = 0;

  std::vector<ParentUse> parent_uses_;
  std::vector<ChildUse> child_uses_;
  std::vector<Outbox::Route> document_routes_;
  std::vector<Outbox::Route> root_routes_;

  std::vector<Ref> removed_;
  std::size_t next_removed_ = 0;
  std::size_t next_slot_to_replay_ = 0;
  std::vector<std::uint32_t> free_numbers_;
  std::uint32_t last_number_ = 0;
  std::vector<std::string_view> parts_;
};

}  // namespace keyfold
