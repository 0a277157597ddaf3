#pragma once

#include <string>

#include "pipeline/settings/setting_value.h"

namespace keyfold {

// The file as one section, with ${NAME} in its strings replaced from the environment. Throws UsageError.
[[nodiscard]] SettingValue read_toml_file(const std::string& path);

}  // namespace keyfold
