// Turns sections of settings into a pipeline's description, and checks what no single setting can.
//
// These throw UsageError, with the line of the mistake if it has one.
#pragma once

#include <string>
#include <vector>

#include "pipeline/pipeline.h"
#include "pipeline/settings/setting_value.h"

namespace keyfold {

// `top` is laid out like a pipeline file, whose paths are relative to `folder`. `custom_sources` go by source, and are
// empty for the built-in kinds.
[[nodiscard]] Pipeline describe_pipeline(const SettingValue& top, const std::string& folder = {},
                                         const std::vector<MakeSource>& custom_sources = {});
[[nodiscard]] Pipeline read_pipeline_file(const std::string& path);

}  // namespace keyfold
