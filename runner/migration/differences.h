// How a pipeline differs from the one that its state was saved with, and what the stored rows can no longer give.
#pragma once

#include <algorithm>
#include <optional>

#include "pipeline/summary.h"

namespace keyfold {

// The number of a source, table or view.
template <class Part>
[[nodiscard]] std::optional<std::uint32_t> find_named(const std::vector<Part>& parts, std::string_view name) {
  const auto found = std::ranges::find(parts, name, &Part::name);
  return found == parts.end() ? std::nullopt : std::optional(static_cast<std::uint32_t>(found - parts.begin()));
}

[[nodiscard]] std::vector<std::string> changed_settings(const SettingValues& before, const SettingValues& after);

// A phrase for each. There is at least one.
[[nodiscard]] std::vector<std::string> list_differences(const PipelineSummary& before, const PipelineSummary& after);

// Why the table must be read again, as far as its own settings and views tell. Empty if it need not be.
[[nodiscard]] std::string find_lack(const PipelineSummary& before, const PipelineSummary& after,
                                    const PipelineSummary::Table& old_table, const PipelineSummary::Table& new_table);

}  // namespace keyfold
