// The record that ends a checkpoint: everything but the tables' and views' entries.
#pragma once

#include <cstdint>
#include <string>
#include <vector>

#include "engine/checkpoint.h"
#include "engine/core/hash.h"
#include "engine/source.h"
#include "io/state/progress_store.h"

namespace keyfold {

inline constexpr std::uint32_t kStateFormatVersion = 2;

struct Manifest {
  struct SourceEntry {
    std::string name;
    Position position;
  };
  struct TableEntry {
    std::string name;
    std::uint64_t keys;
    std::uint64_t bytes;
  };

  std::vector<SourceEntry> sources;
  ProgressRecord progress;
  std::string name;
  Digest definition;  // Of everything that gives the entries their meaning.
  Timeline timeline;
  std::vector<TableEntry> tables;
  std::vector<TopicMark> topics;
  bool is_incomplete = false;  // A rebuild left keys in the topics that the sources may not hold.
  std::string record_types{};  // What records' schemas had told when the queries were planned.
  std::string summary{};       // What a migration needs to know of the pipeline. Empty in format 1.
  // Zero unless the state has spilled. It is then of all that gives the store's entries their meaning.
  Digest store_layout{};
};

[[nodiscard]] std::string encode_manifest(const Manifest& manifest);
[[nodiscard]] Manifest decode_manifest(std::string_view bytes, std::uint32_t format = kStateFormatVersion);

}  // namespace keyfold
