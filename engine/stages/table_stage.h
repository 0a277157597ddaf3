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

#include "engine/stages/identity_index.h"
#include "engine/stages/round_driver.h"
#include "engine/stages/row_numbers.h"
#include "engine/stages/row_sender.h"
#include "engine/stages/row_store.h"
#include "engine/stages/shadowed_rows.h"
#include "engine/state/ref_queue.h"

namespace keyfold {

class TableStage final : public RoundStage {
 public:
  TableStage(const ShardContext& context, std::uint32_t table);

  [[nodiscard]] Turn run() override;
  void restore(Owner::Kind kind, std::string_view key, std::uint64_t hash, std::string_view payload) override;
  void prefetch_restored(std::uint64_t hash, bool has_slot) const override { rows_.keys().prefetch(hash, has_slot); }
  void trace(const RowTest& is_wanted, const FollowInput& follow) override;

 private:
  friend RoundDriver;

  struct Entry {
    Row row;
    std::uint32_t number = 0;  // From 1.
    std::uint16_t key_size = 0;
    std::uint8_t reset_mark = 0;
    bool is_removed = false;  // In the open step.
  };

  struct RestoredChange {
    std::uint32_t number;
    Row old_row;
    Row new_row;
  };

  // See RoundDriver.
  bool write(Op& op, const DecodedChunk& chunk);
  bool erase(const Op& op, const DecodedChunk& chunk);
  void remove(Ref ref);
  void erase_unheld(Ref ref, std::string_view key);
  bool execute(const Round& round, WorkBudget& budget);
  bool close_step(WorkBudget& budget);
  void prefetch(LookAhead<Op> ahead, const DecodedChunk& chunk) const;
  void update_stats() override;

  // In table_stage_saving.cpp.
  [[nodiscard]] EntryCodec make_codec();
  void save_entry(Ref ref, ByteBuffer& out);
  void load_entry(Ref ref, WireReader fields);
  void unload_entry(Ref ref);
  void transfer_entry(Ref ref, Serializer& serializer);
  // False to be called again.
  [[nodiscard]] bool replay_rows(WorkBudget& budget);
  void save_rows(Save& save) override;
  void spill_rows() override;
  void transfer_rows(Serializer& serializer) override;

  // In table_stage_old_rows.cpp. A key *shows* its entry's row, and may shadow others.
  bool erase_by_identity(const Op& op, const DecodedChunk& chunk);
  void forget_older_rows(Ref ref, const Op& op, const DecodedChunk& chunk);
  void erase_shown(Ref ref, std::string_view key);
  void hand_off(Ref ref, const Op& op, const DecodedChunk& chunk);
  // Makes the key show the row that the op's old row stands for. False if that is surely none of the key's.
  bool bring_forward(Ref ref, const Op& op, const DecodedChunk& chunk);
  void shadow_shown(Ref ref, const Op& op, const DecodedChunk& chunk, bool was_held);
  // Null if it has none, or one that is outdated and now forgotten.
  Shadow* current_shadow(Ref ref, const Op& op, const DecodedChunk& chunk);
  void push_shadowed(Ref ref, std::vector<Row>& rows);
  [[nodiscard]] Row take_shadowed(Ref ref, std::vector<Row>& rows, std::size_t place);
  void forget_shadow(Ref ref);
  [[nodiscard]] IdentityIndex& index_for(const Op& op, const DecodedChunk& chunk);
  void warn_about_identity(const Op& op, const DecodedChunk& chunk) const;
  void warn(const Op& op, const DecodedChunk& chunk, std::string_view text) const;

  void complete(Op& op, const Row& stored, const DecodedChunk& chunk);
  void replace(Ref ref, Row row);
  void send_change(std::uint32_t number, const Row& old_row, const Row& new_row);

  const ShardContext& context_;
  const std::uint32_t table_;
  TableStats& stats_;
  SavedEntries saved_;
  RowStore<Entry> rows_;
  std::size_t row_bytes_ = 0;
  ShadowedRows shadows_;
  RefQueue<> shadowed_in_step_;
  std::vector<IdentityIndex> indexes_;  // Of shown and shadowed rows alike.

  RowSender sender_;
  RefQueue<> removed_;
  RowNumbers numbers_;
  std::vector<std::string_view> parts_;
  bool has_replayed_ = false;
  CountedVector<RestoredChange> restored_;  // Since then.
  std::size_t next_restored_ = 0;
};

}  // namespace keyfold
