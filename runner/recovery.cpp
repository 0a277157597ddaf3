#include "runner/recovery.h"

#include <fmt/core.h>

#include <algorithm>

#include "io/errors.h"

namespace keyfold {
namespace {

Manifest latest_manifest(const Storage* storage) {
  try {
    const std::optional<SavedCheckpoint> saved = storage != nullptr ? find_latest_checkpoint(*storage) : std::nullopt;
    return saved ? saved->manifest : Manifest{};
  } catch (const std::runtime_error&) {
    return {};  // A rebuild is the remedy for damaged state.
  }
}

std::string describe_source_loss(Source& source, std::string_view old_position) {
  try {
    return source.describe_loss(old_position, {});
  } catch (const std::runtime_error&) {
    if (old_position.empty()) throw;
    return source.describe_loss({}, {});  // The position is of another kind of source.
  }
}

}  // namespace

std::optional<SavedCheckpoint> find_resumable(const Storage& storage, const std::optional<ProgressRecord>& progress,
                                              const StateIdentity& identity) {
  std::optional<SavedCheckpoint> saved = find_committed_checkpoint(storage, progress);
  if (!saved) return saved;
  for (const TopicMark& topic : saved->manifest.topics) {
    if (topic.ends.empty() != identity.is_to_kafka) continue;
    throw RefusedState(
        fmt::format("the state in {} is of a run {} Kafka", storage.path(), topic.ends.empty() ? "without" : "with"),
        "Use another folder");
  }
  return saved;
}

bool has_same_definition(const SavedCheckpoint& saved, const InputPlan& inputs) {
  return saved.manifest.definition == (saved.format == 1 ? inputs.format_1_definition : inputs.definition);
}

std::optional<std::string> saved_record_types(const Storage& storage) {
  const Manifest manifest = latest_manifest(&storage);
  return manifest.sources.empty() ? std::nullopt : std::optional(manifest.record_types);
}

std::string describe_loss(const Storage* storage, Sources sources, const std::vector<std::string>& names) {
  const Manifest old = latest_manifest(storage);
  for (std::size_t index = 0; index < sources.size(); ++index) {
    auto entry = std::ranges::find(old.sources, names[index], &Manifest::SourceEntry::name);
    // Perhaps it was renamed.
    if (entry == old.sources.end() && old.sources.size() == sources.size()) entry = old.sources.begin() + index;
    const std::string loss =
        describe_source_loss(*sources[index], entry == old.sources.end() ? "" : entry->position.bytes);
    if (!loss.empty()) return fmt::format("source {} no longer holds everything: {}", names[index], loss);
  }
  return old.is_incomplete ? "an earlier rebuild kept keys that the sources may not hold" : "";
}

}  // namespace keyfold
