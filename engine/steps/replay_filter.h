// Finds the changes that a source's log has sent before, by each row's last position. Owned by the sequencer.
//
//   in    a@1 b@3 a@2 | a@1 b@3 a@2 b@4 | snapshot of a, a@2
//   out   a@1 b@3 a@2 |             b@4 | snapshot of a, a@2
//
// It judges whole records, since a row's identity need not be its key, and its ops may go to several shards.
#pragma once

#include <deque>

#include "engine/state/state_map.h"
#include "engine/steps/decoded_chunk.h"

namespace keyfold {

class ReplayFilter {
 public:
  ReplayFilter(ShardStore& store, std::uint32_t source)
      : store_(store), owner_{Owner::Kind::kReplays, source}, saved_(store, owner_) {}

  // False for a replay. It comes only for changes that will be applied.
  [[nodiscard]] bool admit(const LoggedChange& change);
  void prefetch(std::span<const LoggedChange> changes);

  // See Stage. A saved key is a table's number and a row's digest.
  void restore(std::string_view key, std::string_view payload);
  void save(Save& save);
  void spill();
  void transfer(Serializer& serializer);
  // About what a full checkpoint would take.
  [[nodiscard]] std::uint64_t saved_bytes() const;

 private:
  struct Version {
    LogPosition position;
    std::uint64_t content = 0;
    std::uint16_t key_size = 0;
  };
  using Versions = StateMap<Version>;

  [[nodiscard]] Versions& versions_of(std::uint64_t table);
  // Valid until the next call.
  [[nodiscard]] std::string_view key_of(std::uint32_t table, Digest row);
  static void load(Version& version, WireReader fields);

  ShardStore& store_;
  const Owner owner_;
  SavedEntries saved_;
  std::deque<Versions> tables_;  // A table's last truncate is under the row 0.
  ByteBuffer key_;
};

}  // namespace keyfold
