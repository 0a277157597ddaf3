#pragma once

#include <map>

#include "engine/core/hash.h"
#include "pipeline/planner.h"
#include "pipeline/settings/declaration.h"

namespace keyfold {

using SettingValues = std::map<std::string, std::string>;

// By name, and only those that differ from the default, so that declaring another setting changes no digest.
template <class Target>
[[nodiscard]] SettingValues declared_values(const SettingGroup<Target>& group, const Target& target) {
  const Target defaults{};
  SettingValues values;
  for (const Declaration<Target>& each : group.declarations) {
    if (each.info.may_change) continue;
    ByteBuffer value;
    ByteBuffer default_value;
    each.encode(value, target);
    each.encode(default_value, defaults);
    if (value.view() != default_value.view()) values[each.info.name] = value.view();
  }
  return values;
}

[[nodiscard]] std::string_view kind_of(const SourceConfig& source);
[[nodiscard]] bool takes_key_from_source(const Pipeline& pipeline, std::uint32_t table);

// A digest of all that gives saved state its meaning: the tables, the views, and which sources feed
// them, but not where those sources read from. Every declared setting is in it, unless it `may_change`.
[[nodiscard]] Digest definition_of(const Pipeline& pipeline, const InputPlan& plan);
// The same, as state of format 1 has it.
[[nodiscard]] Digest format_1_definition_of(const Pipeline& pipeline, const std::vector<TableSpec>& tables);

}  // namespace keyfold
