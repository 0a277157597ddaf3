// What the engine is asked to compute: tables, and for each view a tree of operators over them.
//
// Immutable once planned. Declared joins and queries both become these operators. It names rows' parts by number; what
// fills them is the business of the decoders and of the operators' programs.
#pragma once

#include <chrono>
#include <cstdint>
#include <functional>
#include <limits>
#include <memory>
#include <optional>
#include <span>
#include <string>
#include <vector>

#include "engine/core/row.h"
#include "engine/encoder.h"
#include "engine/program.h"
#include "engine/slice.h"

namespace keyfold {

struct TablePlan {
  [[nodiscard]] bool has_stamps() const { return has_versions || lifetime.count() > 0; }
  // With several slices: each must find the same last change to a key.
  [[nodiscard]] bool needs_one_order() const { return !has_versions && dividing_counts.empty(); }

  std::string name;
  std::vector<std::uint32_t> sources;  // Those that may write to it.
  bool takes_partial_rows = false;
  bool has_versions = false;             // An op with an older version than its key's is ignored.
  std::chrono::nanoseconds lifetime{0};  // Of a row, from its own time. 0 is for ever.
  // If there are any, a key is kept only if it falls in one of our slice's partitions under one of these counts.
  std::vector<std::uint32_t> dividing_counts{};
};

using VisitRow = std::function<void(std::uint32_t table, const Row&)>;

// A table or an operator, as the place that rows come from.
struct Producer {
  bool is_table = true;
  std::uint32_t index = 0;
  friend bool operator==(const Producer&, const Producer&) = default;
};

// One input of an operator.
struct Edge {
  enum class Role : std::uint8_t {
    kRows,       // Numbered rows, to documents on the same shard.
    kParents,    // Those rows' numbers, to a join of those documents. By match value.
    kChildren,   // Rows, by match value.
    kFragments,  // From a join to its documents.
    kCommands,   // No rows: only a table's commands, for a root that has keys of its own.
  };

  [[nodiscard]] bool leaves_out(const Row& row) const { return is_computed && row && row.part(body).empty(); }
  [[nodiscard]] bool has_same_body(const Row& left, const Row& right) const {
    return left.part(body) == right.part(body) && (!reads_value || left.value() == right.value());
  }

  Role role = Role::kRows;
  Producer from{};
  PartIndex body = kValuePart;
  PartIndex match = 0;  // An empty match value matches nothing.
  PartIndex sort = 0;   // Compared as bytes.
  // A query's scan made the body, which is empty if it leaves the row out. Otherwise an empty body stands for the
  // value.
  bool is_computed = false;
  bool reads_value = false;  // Besides the body.
  std::string title{};       // Of a scan, for people.
};

struct OperatorPlan {
  enum class Kind : std::uint8_t {
    kDocument,  // Inputs: rows, and the fragments of each join. Gives at most one row for each, under its key.
    kJoin,      // Inputs: parents, children. Folds each match value's children into one fragment for its parents.
    kGroup,     // Input: children. Folds those of each match value into one row.
    kKey,       // The same, where the match value is the view's key.
    kTop,       // Input: children. Keeps some of each match value's, by their order.
    kPair,      // Inputs: left and right children. Gives a row for each two that match.
    kMap,       // Inputs: any children. Gives any number of rows for each, and keeps nothing.
    kUnit,      // No input. Gives one row, in the first step.
  };
  enum class Fold : std::uint8_t {
    kLast,  // In order.
    kFirst,
    kOnly,   // A second child is a fault.
    kArray,  // The JSON array of their values.
    kAggregate,
  };
  // How a document without a program takes in a join's fragment.
  struct Nesting {
    std::string quoted_name{};  // As a JSON string.
    bool is_required = false;
  };

  Kind kind = Kind::kDocument;
  std::uint32_t view = 0;
  std::string title{};  // For people.
  std::vector<Edge> inputs{};
  std::string_view unmatched_advice{};  // For a join that a mistake can keep from matching, with no error.

  Fold fold = Fold::kLast;
  std::string second_child_fault{};
  std::function<std::unique_ptr<Aggregator>()> make_aggregator{};
  Nesting nesting{};  // Of a declared join.

  // One for each input of a kMap, and otherwise one or none. A kPair's second is the rest of its condition.
  std::vector<std::function<std::unique_ptr<RowProgram>()>> make_programs{};
  // Without a program, a document below the root has its row's key, its text, and these parts of its row.
  std::vector<PartIndex> passed_parts{};
  bool keeps_unmatched = false;  // A kPair is a left join.
  std::uint64_t offset = 0;      // These two of a kTop.
  std::uint64_t limit = 0;
};

enum class Envelope : std::uint8_t { kUpsert, kDiff };

using RecordHeaders = std::vector<std::pair<std::string, std::string>>;

struct ViewPlan {
  std::string topic;
  Envelope envelope = Envelope::kUpsert;
  std::uint32_t partition_count = 1;
  std::size_t max_record_bytes = std::numeric_limits<std::size_t>::max();  // Key plus value.
  std::function<std::unique_ptr<RecordEncoder>()> make_encoder{};
  bool encodes_keys = false;
  RecordHeaders headers{};
};

struct Coalescing {
  bool until_caught_up = false;
  std::chrono::milliseconds window{0};

  [[nodiscard]] bool is_on() const { return until_caught_up || window.count() > 0; }
};

// Where a producer's rows go.
struct Use {
  std::uint32_t consumer = 0;
  std::uint32_t input = 0;
};

struct Plan {
  std::vector<std::string> source_names;
  std::vector<TablePlan> tables;
  std::vector<ViewPlan> views;
  std::vector<OperatorPlan> operators;  // Each comes before those that feed it, so a view's first is its root.
  std::uint32_t shard_count = 1;
  Coalescing coalescing;
  bool skips_bad_input = false;
  bool prunes_regardless = false;                // Even after empty input or a skipped record: for listing differences.
  std::chrono::milliseconds commit_interval{0};  // 0 chooses by whether the run is caught up.
  std::chrono::milliseconds max_commit_interval = std::chrono::hours(24 * 365);
  std::size_t state_bytes = std::size_t{1} << 60;  // The memory that state may take before it spills.
  bool keeps_feed_rows = false;                    // So that its views can change.
  Slice slice{};                                   // Records for other partitions are not sent.

  // They refer to each other by their places in `added`.
  void add_operators(std::uint32_t view, std::span<const OperatorPlan> added);

  // A view may have a document before there is any row.
  [[nodiscard]] bool has_unit() const;
  [[nodiscard]] std::vector<Use> uses_of(Producer producer) const;
  [[nodiscard]] const Edge& edge_of(Use use) const { return operators[use.consumer].inputs[use.input]; }
  [[nodiscard]] std::uint32_t root_of(std::uint32_t view) const;
  [[nodiscard]] bool is_root(std::uint32_t index) const { return root_of(operators[index].view) == index; }
  // The table whose keys are the view's keys, if there is one.
  [[nodiscard]] std::optional<std::uint32_t> key_table_of(std::uint32_t view) const;

  // Whether the table's only use is to be sent row by row. It then needs only digests, and no rows.
  [[nodiscard]] bool is_plain_feed(std::uint32_t table) const;
  [[nodiscard]] std::uint32_t view_of_feed(std::uint32_t table) const;
  // The part of a plain feed's row that is sent.
  [[nodiscard]] PartIndex body_of_feed(std::uint32_t table) const {
    return edge_of(uses_of({true, table}).front()).body;
  }
  [[nodiscard]] bool reads(std::uint32_t view, std::uint32_t table) const;

  // The partition count that the table is sharded by: that of the first view that has its keys.
  [[nodiscard]] std::uint32_t partition_count_of(std::uint32_t table) const;
  // The same for a view's ledger.
  [[nodiscard]] std::uint32_t ledger_partition_count(std::uint32_t view) const;
};

}  // namespace keyfold
