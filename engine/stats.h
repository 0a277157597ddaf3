// A run's figures. Any thread may read them while it runs.
#pragma once

#include <array>
#include <utility>
#include <vector>

#include "engine/core/counter.h"
#include "engine/plan.h"
#include "engine/tracer.h"

namespace keyfold {

struct SourceStats {
  Counter records;
  Counter bytes;
  Counter bad_records;
  // The reader's own.
  Counter chunks;
  Counter busy_ns;
  Counter credit_wait_ns;
  Counter input_wait_ns;  // Or for a core.
};

// The rest are per shard, each on its own cache line.
struct alignas(64) TableStats {
  Counter writes;
  Counter keys;
  Counter bytes;
  Counter saved_bytes;  // About what a full checkpoint would take.
  Counter unchanged;
  Counter older;    // Changes that were ignored for their version.
  Counter expired;  // Rows, stored or arriving.
};

struct alignas(64) OperatorStats {
  Counter rows;  // These two are of the changes that it was sent.
  Counter bytes;
  Counter busy_ns;
  Counter matches;  // Of a join or a pair.
};

struct alignas(64) ViewStats {
  Counter upserts;
  Counter tombstones;
  Counter bytes;
  Counter unchanged;
  Counter too_large;
  Counter faults;  // Documents that could not be computed.
  Counter saved_bytes;
};

struct alignas(64) WorkerStats {
  Counter decode_ns;
  Counter sequence_ns;
  Counter table_ns;
  Counter join_ns;
  Counter view_ns;
  Counter idle_ns;
  Counter save_ns;
  Counter spill_ns;
  Counter longest_pause_ns;  // For a checkpoint.
  Counter send_ns;           // Handing records to the output.
  Counter blocked_ns;        // Waiting until the output has room.
  Counter changes;           // Sent between stages.
  Counter change_batches;
  Counter output_batches;
};

inline constexpr std::array<std::pair<const char*, Counter WorkerStats::*>, 10> kWorkerTimes{{
    {"decode", &WorkerStats::decode_ns},
    {"sequence", &WorkerStats::sequence_ns},
    {"table", &WorkerStats::table_ns},
    {"join", &WorkerStats::join_ns},
    {"view", &WorkerStats::view_ns},
    {"send", &WorkerStats::send_ns},
    {"blocked", &WorkerStats::blocked_ns},
    {"save", &WorkerStats::save_ns},
    {"spill", &WorkerStats::spill_ns},
    {"idle", &WorkerStats::idle_ns},
}};

struct ShardStats {
  explicit ShardStats(const Plan& plan)
      : tables(plan.tables.size()), operators(plan.operators.size()), views(plan.views.size()), worker(1) {}

  [[nodiscard]] std::uint64_t writes() const {
    std::uint64_t sum = 0;
    for (const TableStats& table : tables) sum += table.writes.get();
    return sum;
  }

  std::vector<TableStats> tables;
  std::vector<OperatorStats> operators;
  std::vector<ViewStats> views;
  std::vector<WorkerStats> worker;  // One element; a vector so that it is addressed like the others.
};

struct Stats {
  explicit Stats(const Plan& plan) : sources(plan.source_names.size()) {
    for (std::uint32_t shard = 0; shard < plan.shard_count; ++shard) shards.emplace_back(plan);
  }

  // One item's figure over all shards: total(&ShardStats::views, 0, &ViewStats::upserts).
  template <class Item>
  [[nodiscard]] std::uint64_t total(std::vector<Item> ShardStats::* items, std::size_t index,
                                    Counter Item::* figure) const {
    std::uint64_t sum = 0;
    for (const ShardStats& shard : shards) sum += ((shard.*items)[index].*figure).get();
    return sum;
  }

  // The same, over all items.
  template <class Item>
  [[nodiscard]] std::uint64_t total(std::vector<Item> ShardStats::* items, Counter Item::* figure) const {
    std::uint64_t sum = 0;
    for (std::size_t index = 0; index < (shards.front().*items).size(); ++index) sum += total(items, index, figure);
    return sum;
  }

  [[nodiscard]] std::uint64_t total(Counter SourceStats::* figure) const {
    std::uint64_t sum = 0;
    for (const SourceStats& source : sources) sum += (source.*figure).get();
    return sum;
  }

  // Adds the time since `watch` began to `counter`, and to the trace.
  void charge(Counter& counter, std::string_view name, const Stopwatch& watch) const {
    counter.add(watch.elapsed_ns());
    if (tracer != nullptr) tracer->add_span(name, watch);
  }

  std::vector<SourceStats> sources;
  std::vector<ShardStats> shards;
  Counter steps;
  Counter checkpoints;
  Counter commit_ns;
  Counter spills;
  Counter drain_ns;          // Waiting for the output at the end.
  Counter run_ns;            // Set at the end.
  Tracer* tracer = nullptr;  // Set before the run, if at all.
};

}  // namespace keyfold
