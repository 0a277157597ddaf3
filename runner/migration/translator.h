// Turns the saved blocks of one plan into those of another: other numbers, and rows that are shaped again.
#pragma once

#include <optional>
#include <vector>

#include "engine/plan.h"
#include "engine/state/saved_entries.h"
#include "io/rows/row_shaper.h"
#include "io/state/state_file.h"

namespace keyfold {

// Where each of the old plan's parts goes. With no number, its entries are left out.
struct StateMoves {
  using Number = std::optional<std::uint32_t>;

  enum class Way : std::uint8_t {
    kWhole,  // The new table has the same stage, and the same parts.
    kRows,   // Only the same parts.
    kReshaped,
  };
  struct Table {
    Number number{};
    Way way = Way::kReshaped;
    std::vector<Number> holders{};  // Each one's new bit.
    bool keeps_original = false;
    bool is_feed = false;
    Number view_of_feed{};
  };

  std::vector<Number> sources;
  std::vector<Table> tables;
  std::vector<Number> views;
};

class StateTranslator {
 public:
  // `tables` and `plan` are the new ones.
  StateTranslator(const StateMoves& moves, std::vector<TableSpec> tables, const Plan& plan, OnBlock on_block);

  void take(std::string_view block);

 private:
  void renumber(Owner::Kind kind, StateMoves::Number number, const WireReader& rest) const;
  void take_replays(std::uint32_t source, const WireReader& entries);
  void take_table(const StateMoves::Table& move, const WireReader& entries);
  // These four append to `payload_`. The first says whether there is any holder.
  bool move_holders(const StateMoves::Table& move, WireReader& fields);
  void move_row(const StateMoves::Table& move, std::string_view key, WireReader fields);
  void move_parts(const StateMoves::Table& move, Key key, WireReader fields, const ByteBuffer* shadow);
  void move_feed_entry(const StateMoves::Table& move, std::string_view key, WireReader fields, BlockWriter& sent);
  // No row if the table has no more use for it.
  [[nodiscard]] Row reshape(const StateMoves::Table& move, Row row);

  const StateMoves& moves_;
  std::vector<TableSpec> tables_;
  const Plan& plan_;
  const OnBlock on_block_;
  std::vector<RowShaper> shapers_;
  JsonParser parser_;
  JsonParser key_parser_;
  ByteBuffer payload_;
  ByteBuffer merged_;
  std::vector<std::string_view> parts_;
};

}  // namespace keyfold
