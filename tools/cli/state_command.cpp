#include "tools/cli/state_command.h"

#include <fmt/core.h>

#include "io/state/disk_storage.h"
#include "io/state/state_folder.h"

namespace keyfold {

std::string describe_state(const std::string& folder) {
  const std::optional<SavedCheckpoint> saved = find_latest_checkpoint(*look_at_state_folder(folder));
  if (!saved) throw std::runtime_error(fmt::format("{} holds no keyfold state", folder));
  const Manifest& manifest = saved->manifest;
  std::string text =
      fmt::format("format version: {}\nname: {}\ncheckpoint: {} ({} bytes)\nsteps: {}{}\n", saved->format,
                  manifest.name, manifest.progress.checkpoint, saved->end, manifest.timeline.closed_step,
                  manifest.timeline.is_window_open ? ", and a window not yet sent" : "");
  for (const auto& [name, position] : manifest.sources) {
    text += fmt::format("source {}: {}\n", name, position.description.empty() ? "no position" : position.description);
  }
  for (const auto& [name, keys, bytes] : manifest.tables)
    text += fmt::format("table {}: {} keys, {} bytes\n", name, keys, bytes);
  for (const auto& [name, ends, id] : manifest.topics) {
    text += fmt::format("topic {}: {}\n", name,
                        ends.empty() ? "on standard output" : fmt::format("{} partitions", ends.size()));
  }
  if (saved->has_store())
    text += fmt::format("store: {}, since the state has outgrown its memory\n", store_name_of(saved->file));
  if (!manifest.timeline.withheld_views.empty() || !manifest.timeline.loading_tables.empty())
    text += "withheld: some views send nothing until their tables have been read\n";
  if (manifest.is_incomplete) text += "incomplete: a rebuild kept keys that the sources may not hold\n";
  return text;
}

}  // namespace keyfold
