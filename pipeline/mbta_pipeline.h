// `keyfold mbta` takes the flags and the CSV file of Materialize's mbta-to-mtrlz.
#pragma once

#include <string_view>
#include <vector>

#include "pipeline/pipeline.h"
#include "pipeline/settings/flags.h"

namespace keyfold {

// Those besides the flags of `keyfold run`.
[[nodiscard]] std::vector<SettingInfo> mbta_flags();
// That program's other names for a flag; empty if it has none.
[[nodiscard]] std::string_view mbta_aliases(std::string_view flag);

// It also gives the flags of `keyfold run` that program's defaults. Throws UsageError.
[[nodiscard]] Pipeline make_mbta_pipeline(Flags& flags);

}  // namespace keyfold
