// `keyfold feed` is shorthand for a pipeline of one source, one table and one view.
#pragma once

#include <string>
#include <vector>

#include "pipeline/pipeline.h"
#include "pipeline/settings/flags.h"

namespace keyfold {

// The one flag that stands for no setting of a pipeline file.
[[nodiscard]] SettingInfo feed_table_flag();

// Throws UsageError.
[[nodiscard]] Pipeline make_feed_pipeline(std::vector<std::string> inputs, const Flags& flags);

}  // namespace keyfold
