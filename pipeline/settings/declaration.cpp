#include "pipeline/settings/declaration.h"

#include <fmt/core.h>

#include <algorithm>

namespace keyfold {

std::string SettingInfo::flag() const {
  if (!flag_name.empty()) return std::string(flag_name);
  std::string usual = "--" + name;
  std::ranges::replace(usual, '_', '-');
  return usual;
}

void SettingInfo::read(const SettingValue& section, std::string_view title,
                       const std::function<void(const SettingValue&)>& on_value) const {
  if (const SettingValue* given = section.find(name)) {
    section.at(name, [&] { on_value(*given); });
  } else if (is_required) {
    section.fail(name, fmt::format("{0} needs '{1}': add {1} = \"...\"", title, name));
  } else if (!default_value.empty()) {
    on_value(SettingValue::of_flag(flag(), {std::string(default_value)}));
  }
}

}  // namespace keyfold
