// What every kind of source is given.
#pragma once

#include <atomic>
#include <chrono>
#include <cstdint>
#include <memory>
#include <string>
#include <vector>

#include "io/formats/format.h"
#include "io/rows/table_spec.h"

namespace keyfold {

// One source's own figures, for the progress bar and metrics.
struct ReadProgress {
  std::atomic<std::uint64_t> done_bytes{0};  // These two as stored.
  std::atomic<std::uint64_t> total_bytes{0};
  std::atomic<bool> is_total_known{true};
  std::atomic<std::uint64_t> lag_records{0};
  // When the oldest change that is being read was made. 0 while there is none.
  std::atomic<std::int64_t> unread_since_ms{0};
  bool has_times = false;
  std::atomic<std::uint64_t> reconnects{0};
  std::atomic<bool> is_connected{true};
  std::atomic<bool> awaits_registry{false};
  std::atomic<std::uint64_t> transaction_wait_ms{0};  // For the missing parts of the next one.
  // A replication slot's log: not yet acknowledged, and kept on the server.
  bool has_slot = false;
  std::atomic<std::uint64_t> slot_lag_bytes{0};
  std::atomic<std::uint64_t> slot_kept_bytes{0};
  std::atomic<std::int64_t> steps_offset{-1};  // Where a relayed source's last position is; -1 for none.
  // Of the tables that it feeds. Set before the run.
  std::vector<std::shared_ptr<const FieldSightings>> sightings;
};

// What it refers to must outlive the source.
struct SourceContext {
  // Whether its rows' versions make the order of its files of no account. A snapshot has none for what it lacks.
  [[nodiscard]] bool takes_any_order() const {
    const auto has_versions = [](const TableSpec& table) { return table.newest_by.has_value(); };
    return !decode.snapshots && (decode.routing.table ? has_versions(tables[*decode.routing.table])
                                                      : std::ranges::all_of(tables, has_versions));
  }

  const DecodeSpec& decode;
  const std::vector<TableSpec>& tables;
  std::uint32_t worker_count;
  std::size_t chunk_bytes;
  ReadProgress& progress;
  bool keeps_position;  // There is a state folder.
  bool ends_when_caught_up;
  std::string name{};
  bool skips_expired = false;  // Go on past input that has expired since the saved position.
  std::size_t read_ahead_bytes = std::size_t{256} << 20;
  Slice partitions{};       // Those of a topic that it reads.
  bool takes_over = false;  // Whoever else is reading it has been fenced.
};

// How long a finite run waits for a server that does not answer at the start.
inline constexpr std::chrono::seconds kConnectPatience{10};

}  // namespace keyfold
