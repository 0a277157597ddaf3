// Turns "this row replaces that one" into changes for each operator that uses a table's or an operator's rows.
//
// Owned by the stage that has the rows. All changes to one row come from one shard, so they arrive in order.
#pragma once

#include <map>
#include <string>
#include <string_view>
#include <vector>

#include "engine/stages/outbox.h"

namespace keyfold {

// A missing row has empty parts: it matches nothing and renders as nothing.
[[nodiscard]] inline std::string_view part_or_nothing(const Row& row, PartIndex part) {
  return row ? row.part(part) : std::string_view();
}

// The parts of a document's row that its joins match on.
[[nodiscard]] std::vector<PartIndex> parent_match_parts(const Plan& plan, const OperatorPlan& document);

// The key of a row that has none of its own, made of what tells it from the operator's other rows.
class DerivedKey {
 public:
  // Valid until the next call.
  [[nodiscard]] std::string_view of(std::initializer_list<std::string_view> pieces);

 private:
  ByteBuffer bytes_;
};

class RowSender {
 public:
  // The old row's changes get `ordinal` and the new row's the next.
  struct Cause {
    Step step;
    std::uint64_t ordinal;
  };

  RowSender(const ShardContext& context, Outbox& outbox, Producer producer);

  // Either may be no row. `number` is 0 where the producer does not number its rows.
  void replace(Cause cause, std::uint32_t number, const Row& old_row, const Row& new_row);
  // To the views that have this producer's keys: there is no row for `row`'s key.
  void send_deleted_key(Step step, const Row& row);
  [[nodiscard]] bool has_view_keys() const { return has_view_keys_; }
  void send_command(Step step, Change::Kind kind);
  // By view, and empty for no change.
  void send_withheld(Step step, const std::vector<bool>& withheld);
  void close_step() {
    if (!unplaced_.empty() && !context_.is_rehearsing) report_unplaced();
  }

 private:
  struct Target {
    [[nodiscard]] bool takes_commands() const { return has_view_keys || edge.role == Edge::Role::kCommands; }

    Edge edge;
    const OperatorPlan* consumer;
    Outbox::Route route;
    std::uint32_t input;
    bool is_local;
    bool has_view_keys = false;            // Only documents lie between it and its view's ledger.
    bool replaces_in_place = false;        // A put does away with the child that has its place.
    std::vector<PartIndex> match_parts{};  // Of a document's joins.
  };

  void send_row(const Target& target, Cause cause, RowId id, const Row& old_row, const Row& new_row);
  void send_parent(const Target& target, Cause cause, RowId id, const Row& old_row, const Row& new_row);
  void send_child(const Target& target, Cause cause, const Row& old_row, const Row& new_row);
  void send_by_match(const Target& target, Change::Kind kind, Cause cause, const Row& row, RowId id);
  void send_deleted_key(const Target& target, Step step, const Row& row);
  void note_unplaced(const Target& target, Change::Kind kind, const Row& row);
  void report_unplaced();

  const ShardContext& context_;
  Outbox& outbox_;
  const bool is_table_;
  bool has_view_keys_ = false;
  const Row none_{};
  std::vector<Target> targets_;
  // Children whose match value is a fault, by key. They belong to no document, and count only if they outlast the step.
  std::map<std::pair<const Target*, std::string>, Row> unplaced_;
};

}  // namespace keyfold
