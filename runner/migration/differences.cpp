#include "runner/migration/differences.h"

#include <fmt/format.h>

namespace keyfold {
namespace {

using TableSummary = PipelineSummary::Table;

template <class Part>
void compare_parts(std::string_view what, const std::vector<Part>& before, const std::vector<Part>& after,
                   std::vector<std::string>& differences) {
  for (const Part& part : after) {
    const std::optional<std::uint32_t> old = find_named(before, part.name);
    if (!old) {
      differences.push_back(fmt::format("{} {} is new", what, part.name));
      continue;
    }
    std::vector<std::string> changed = changed_settings(before[*old].settings, part.settings);
    if constexpr (requires { part.kind; }) {
      if (before[*old].kind != part.kind) changed.emplace_back("its kind");
    }
    if (!changed.empty())
      differences.push_back(fmt::format("{} {} has changed: {}", what, part.name, fmt::join(changed, ", ")));
  }
  for (const Part& part : before) {
    if (!find_named(after, part.name)) differences.push_back(fmt::format("{} {} is removed", what, part.name));
  }
}

// Empty if there is none.
std::string find_unstored_field(const TableSummary& before, const TableSummary& after) {
  if (before.has_keep && !after.has_keep) return "every field";
  for (const std::vector<std::string>* names : {&before.listed, &after.listed, &after.needed}) {
    for (const std::string& name : *names) {
      if (after.stores(name) && !before.stores(name)) return fmt::format("the field '{}'", name);
    }
  }
  const bool has_left_out = before.has_keep || !std::ranges::all_of(before.listed, [&](const std::string& name) {
                              return before.stores(name);
                            });
  return after.masks_hidden && !before.masks_hidden && has_left_out ? "the fields that may name an old row" : "";
}

bool is_subset(const std::vector<std::string>& values, const std::vector<std::string>& others) {
  return std::ranges::all_of(values, [&](const std::string& value) { return std::ranges::count(others, value) > 0; });
}

// Whether every row that passes the new filters passed the old.
bool is_as_strict(const TableSummary& before, const TableSummary& after) {
  const auto implies = [](const std::vector<Filter>& now, const std::vector<Filter>& then, bool allows_values) {
    return std::ranges::all_of(then, [&](const Filter& old) {
      return std::ranges::any_of(now, [&](const Filter& each) {
        return each.path.text() == old.path.text() &&
               (allows_values ? is_subset(each.values, old.values) : is_subset(old.values, each.values));
      });
    });
  };
  return implies(after.where, before.where, true) && implies(after.where_not, before.where_not, false) &&
         implies(after.where_null, before.where_null, true);
}

bool has_same_views(const PipelineSummary& before, const PipelineSummary& after, const TableSummary& old_table,
                    const TableSummary& new_table) {
  const auto settings_of = [](const PipelineSummary& summary, const std::string& topic) {
    return summary.views.at(find_named(summary.views, topic).value_or(0)).settings;
  };
  return old_table.topics == new_table.topics && std::ranges::all_of(old_table.topics, [&](const std::string& topic) {
           return settings_of(before, topic) == settings_of(after, topic);
         });
}

}  // namespace

std::vector<std::string> changed_settings(const SettingValues& before, const SettingValues& after) {
  std::set<std::string> names;
  for (const auto& [one, other] : {std::pair(&before, &after), std::pair(&after, &before)}) {
    for (const auto& [name, value] : *one) {
      if (!other->contains(name) || other->at(name) != value) names.insert(name);
    }
  }
  return {names.begin(), names.end()};
}

std::vector<std::string> list_differences(const PipelineSummary& before, const PipelineSummary& after) {
  std::vector<std::string> differences;
  compare_parts("source", before.sources, after.sources, differences);
  compare_parts("table", before.tables, after.tables, differences);
  compare_parts("view", before.views, after.views, differences);
  if (differences.empty())
    differences.emplace_back("the parts are in another order, or a query reads other column types or unique indexes");
  return differences;
}

std::string find_lack(const PipelineSummary& before, const PipelineSummary& after, const TableSummary& old_table,
                      const TableSummary& new_table) {
  // Stored rows can be shaped by these again. Whether `types` has shaped them depends on the source.
  static const std::set<std::string> kShaping{"drop", "keep", "where", "where_not", "where_null", "identity", "types"};
  const std::vector<std::string> changed = changed_settings(old_table.settings, new_table.settings);
  for (const std::string& name : changed) {
    if (name == kDivisionSetting && !old_table.settings.contains(name)) continue;
    if (!kShaping.contains(name)) return fmt::format("{} has changed", name.starts_with("the ") ? name : "its " + name);
  }
  if (!old_table.has_rows) {
    const bool is_same = changed.empty() && old_table.is_feed == new_table.is_feed &&
                         old_table.keeps_original == new_table.keeps_original &&
                         has_same_views(before, after, old_table, new_table);
    return is_same ? "" : "its state does not hold whole rows";
  }
  if (const std::string field = find_unstored_field(old_table, new_table); !field.empty())
    return fmt::format("it now needs {}, which was not stored", field);
  // A change log's table keeps the rows that its filters leave out.
  if (!old_table.keeps_original && !is_as_strict(old_table, new_table))
    return "it now needs rows that its filters left out";
  return {};
}

}  // namespace keyfold
