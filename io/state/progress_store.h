// The record that says which checkpoint's output really happened.
#pragma once

#include <cstdint>
#include <memory>
#include <optional>
#include <string>
#include <vector>

#include "engine/checkpoint.h"
#include "engine/sink.h"
#include "io/state/storage.h"
#include "io/state/topic_mark.h"

namespace keyfold {

// What a cluster adds to a slice's progress record.
struct SliceProgress {
  std::string epoch;               // Of the cluster's charter.
  std::string tenure{};            // Random, and new each time that the slice is taken over.
  std::string refusal{};           // Why its state no longer holds, if so.
  std::int64_t steps_offset = -1;  // It needs no earlier record of the steps topic. -1 if not known.
  bool is_caught_up = false;
  std::uint64_t lag_records = 0;
  std::uint64_t lag_bytes = 0;
};

struct ProgressRecord {
  std::string lineage;           // Random, and new each time that state is begun afresh.
  std::uint64_t checkpoint = 0;  // 0 for a slice that has none yet.
  bool is_ahead = false;         // Output that follows the checkpoint has been committed too.
  std::optional<SliceProgress> slice{};
};

// For a lineage, and the like.
[[nodiscard]] std::string random_id();
// {"lineage":"...","checkpoint":N}, "ahead":true if so, and a cluster's "slice".
[[nodiscard]] std::string encode_progress(const ProgressRecord& record);
// Throws RefusedState.
[[nodiscard]] ProgressRecord decode_progress(std::string_view text);

class ProgressStore {
 public:
  virtual ~ProgressStore() = default;
  virtual void begin(Saving /*saving*/) {}
  // Returns once every record written has arrived, and tells where the last ones went.
  [[nodiscard]] virtual TopicEnds flush() { return {}; }
  // Makes those records and this one permanent.
  virtual void commit(const ProgressRecord& record) = 0;
  // After a DeliveryError: takes back the records since the last commit, and tells whether it is safe to start again
  // from there. Throws if another instance has surely taken over, which starting again would fence.
  [[nodiscard]] virtual bool abort() { return false; }
};

// For standard output, where printing is all that can be done: a file in the state folder.
[[nodiscard]] std::unique_ptr<ProgressStore> make_progress_file(Storage& storage, Sink& sink);
[[nodiscard]] std::optional<ProgressRecord> read_progress_file(const Storage& storage);

}  // namespace keyfold
