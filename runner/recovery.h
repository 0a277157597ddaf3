// Decides where a run starts, or refuses it. All of this comes before fencing, and changes nothing.
#pragma once

#include <memory>
#include <optional>
#include <span>

#include "io/state/state_folder.h"
#include "pipeline/planner.h"

namespace keyfold {

using Sources = std::span<const std::unique_ptr<Source>>;

// What the saved state must agree with.
struct StateIdentity {
  std::string name;
  Digest definition;
  bool is_to_kafka;
  std::string record_types{};
  std::string summary{};
};

// The checkpoint that `progress` names. Nothing if there is no state. Throws RefusedState if it cannot be continued.
[[nodiscard]] std::optional<SavedCheckpoint> find_resumable(const Storage& storage,
                                                            const std::optional<ProgressRecord>& progress,
                                                            const StateIdentity& identity);
[[nodiscard]] bool has_same_definition(const SavedCheckpoint& saved, const InputPlan& inputs);
// Nothing if there is no state, or it is damaged.
[[nodiscard]] std::optional<std::string> saved_record_types(const Storage& storage);

// Why a rebuild might not give all the keys that the topics hold. Empty if nothing shows that. `storage` may be null.
[[nodiscard]] std::string describe_loss(const Storage* storage, Sources sources, const std::vector<std::string>& names);

}  // namespace keyfold
