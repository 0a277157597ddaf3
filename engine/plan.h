// What the engine is asked to compute: tables, and views that are trees of joined tables.
//
// Immutable once planned. It names rows' parts by number; what fills them is the decoders' business.
#pragma once

#include <chrono>
#include <cstdint>
#include <limits>
#include <string>
#include <vector>

#include "engine/core/row.h"

namespace keyfold {

struct TablePlan {
  std::string name;
  std::vector<std::uint32_t> sources;  // Those that may write to it.
  bool takes_partial_rows = false;
};

// One place where a table appears in a view: at its root, or joined into a parent node.
struct NodePlan {
  static constexpr std::uint32_t kNoParent = std::numeric_limits<std::uint32_t>::max();

  std::uint32_t table = 0;
  std::uint32_t view = 0;
  std::uint32_t parent = kNoParent;
  std::vector<std::uint32_t> children;
  PartIndex body_part = kValuePart;  // The row's value without the fields that its joins replace.

  // The join into the parent; unused at a root.
  std::string name;
  std::string quoted_name;  // As a JSON string.
  bool many = false;
  bool required = false;
  PartIndex match_part = 0;         // In this table's rows. An empty match value matches nothing.
  PartIndex sort_part = 0;          // In this table's rows; compared as bytes.
  PartIndex parent_match_part = 0;  // In the parent table's rows.

  [[nodiscard]] bool is_root() const { return parent == kNoParent; }
};

enum class Envelope : std::uint8_t { kUpsert, kDiff };

struct ViewPlan {
  std::string topic;
  Envelope envelope = Envelope::kUpsert;
  std::uint32_t partition_count = 1;
  std::size_t max_record_bytes = std::numeric_limits<std::size_t>::max();  // Key plus value.
};

struct Coalescing {
  bool until_caught_up = false;
  std::chrono::milliseconds window{0};

  [[nodiscard]] bool is_on() const { return until_caught_up || window.count() > 0; }
};

struct Plan {
  std::vector<std::string> source_names;
  std::vector<TablePlan> tables;
  std::vector<ViewPlan> views;
  std::vector<NodePlan> nodes;  // A parent comes before its children.
  std::uint32_t shard_count = 1;
  Coalescing coalescing;
  bool skips_bad_input = false;
  bool prunes_regardless = false;                // Even after empty input or a skipped record: for listing differences.
  std::chrono::milliseconds commit_interval{0};  // 0 chooses by whether the run is caught up.

  [[nodiscard]] std::vector<std::uint32_t> nodes_of(std::uint32_t table) const;

  [[nodiscard]] std::uint32_t root_of(std::uint32_t view) const;

  // Whether the table's only use is to be sent as it is. It then stores digests instead of rows.
  [[nodiscard]] bool is_plain_feed(std::uint32_t table) const;
  [[nodiscard]] std::uint32_t view_of_feed(std::uint32_t table) const { return nodes[nodes_of(table).front()].view; }

  // The partition count that the table is sharded by: that of the first view it is the root of.
  [[nodiscard]] std::uint32_t partition_count_of(std::uint32_t table) const;
};

}  // namespace keyfold
