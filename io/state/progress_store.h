// The record that says which checkpoint's output really happened.
#pragma once

#include <cstdint>
#include <memory>
#include <optional>
#include <string>
#include <vector>

#include "engine/sink.h"
#include "io/state/storage.h"
#include "io/state/topic_mark.h"

namespace keyfold {

struct ProgressRecord {
  std::string lineage;  // Random, and new each time that state is begun afresh.
  std::uint64_t checkpoint = 0;
  bool is_ahead = false;  // Output that follows the checkpoint has been committed too.
};

// {"lineage":"...","checkpoint":N}, and "ahead":true if so.
[[nodiscard]] std::string encode_progress(const ProgressRecord& record);
// Throws RefusedState.
[[nodiscard]] ProgressRecord decode_progress(std::string_view text);

class ProgressStore {
 public:
  virtual ~ProgressStore() = default;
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
