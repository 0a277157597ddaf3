// How a pipeline is to be run: the flags that every command that runs one takes.
#pragma once

#include <chrono>
#include <cstdint>
#include <functional>
#include <memory>
#include <optional>
#include <string>

#include "engine/plan.h"
#include "io/kafka/settings.h"
#include "io/log.h"
#include "io/sinks/print_sink.h"
#include "pipeline/memory_plan.h"
#include "pipeline/pipeline.h"
#include "pipeline/settings/flags.h"

namespace keyfold {

using MakeSink = std::function<std::unique_ptr<Sink>(const Plan&)>;

// Each member is declared, with its default, in run_settings.cpp. Zero or empty means that a flag was not given.
struct RunSettings {
  std::string brokers;
  std::string registry_url;
  std::optional<OutputFormat> output;
  Properties properties;
  Properties file_properties;
  std::optional<std::uint32_t> partitions;
  std::optional<std::uint32_t> replication;
  Properties topic_properties;
  bool no_create_topics = false;
  Coalescing coalescing;
  std::string name;

  bool follows = false;
  bool ends_when_caught_up = false;
  std::chrono::milliseconds heartbeat{};
  std::chrono::milliseconds stall_timeout{};
  std::string archive_folder;
  std::uint64_t archive_bytes = 0;

  std::string state_folder;
  std::chrono::milliseconds commit_interval{};
  bool migrates = false;
  bool rebuilds = false;
  bool prunes = false;
  bool no_prune = false;
  bool skips_expired = false;
  bool no_adopt = false;
  bool verifies = false;
  bool repairs = false;

  bool is_cluster = false;
  std::uint32_t slice_count = 1;

  bool skips_bad_input = false;
  std::string dead_letter_path;
  std::size_t max_record_bytes = 0;

  std::size_t memory_bytes = 0;
  std::uint32_t workers = 0;
  std::uint32_t producers = 0;
  std::size_t chunk_bytes = 0;
  std::string stats_path;
  bool profiles = false;
  std::string trace_path;
  std::string metrics_address;
  LogFormat log_format = LogFormat::kPlain;
  bool is_quiet = false;
};

inline constexpr std::uint32_t kMaxWorkers = 1024;
inline constexpr std::uint32_t kMaxSlices = 256;

// By heading of --help.
[[nodiscard]] const std::vector<SettingGroup<RunSettings>>& run_settings();

// The settings with what they imply for each other, and with the defaults that depend on the pipeline or the machine.
struct RunOptions : RunSettings {
  [[nodiscard]] bool refuses_loss() const { return !accepts_loss && !no_adopt; }

  KafkaSettings kafka;  // No brokers means standard output.
  KafkaSettings source_kafka;
  RegistrySettings registry;
  MemoryPlan memory;
  Slice slice;                // The one that is being planned or run.
  bool accepts_loss = false;  // A rebuild was told what to do if the sources no longer hold everything.
  MakeSink make_sink;         // A program's own, in place of printing.
};

// These throw UsageError.
// Comes first, so that even a mistake in the pipeline is logged in that format.
void apply_log_format(const Flags& flags);
// Flags override the pipeline's own settings.
[[nodiscard]] RunOptions make_run_options(const Flags& flags, const Pipeline& pipeline);
// For words that are only flags of `keyfold run`.
[[nodiscard]] RunOptions parse_run_flags(const std::vector<std::string>& words, const Pipeline& pipeline);

}  // namespace keyfold
