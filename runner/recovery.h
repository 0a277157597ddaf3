// Decides where a run starts, or refuses it. All of this comes before fencing, and changes nothing.
#pragma once

#include <memory>
#include <optional>
#include <span>

#include "io/state/state_folder.h"

namespace keyfold {

using Sources = std::span<const std::unique_ptr<Source>>;

// What the saved state must agree with.
struct StateIdentity {
  std::string name;
  Digest definition;
  bool is_to_kafka;
  Digest format_1_definition{};
  std::string record_types{};
  std::string catalog{};
};

// The checkpoint that `progress` names. Nothing if there is no state. Throws RefusedState if it cannot be continued.
[[nodiscard]] std::optional<SavedCheckpoint> find_resumable(Storage& storage,
                                                            const std::optional<ProgressRecord>& progress,
                                                            const StateIdentity& identity);
// Nothing if there is no state, or it is damaged.
[[nodiscard]] std::optional<std::string> saved_record_types(const Storage& storage);
// Throws RefusedState.
void resume_sources(Sources sources, const Manifest& manifest);

// Why a rebuild might not give all the keys that the topics hold. Empty if nothing shows that. `storage` may be null.
[[nodiscard]] std::string describe_loss(const Storage* storage, Sources sources, const std::vector<std::string>& names);

}  // namespace keyfold
