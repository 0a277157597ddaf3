// Works out how saved state becomes that of a changed pipeline, or of this format. It changes nothing.
//
// Stored rows are shaped again, and every view is computed from them and compared with its ledger. A table whose stored
// rows will not do is emptied and *read again*. So is every table that shares a file or a topic with it, since those
// are read from their start. Views of such tables send nothing until the run has caught up.
#pragma once

#include <string>
#include <vector>

#include "io/state/manifest.h"
#include "pipeline/summary.h"
#include "runner/migration/translator.h"

namespace keyfold {

struct Migration {
  struct NewView {
    std::uint32_t view;
    bool was_ours;  // An earlier view of this pipeline left the topic.
  };

  // For people.
  std::vector<std::string> differences{};
  std::vector<std::string> actions{};
  std::vector<std::string> refusals{};

  Manifest manifest{};  // A new view's topic has no mark yet.
  StateMoves moves{};
  std::set<std::uint32_t> fresh_sources{};  // They have no position.
  std::vector<NewView> new_views{};
};

[[nodiscard]] Migration plan_migration(const Manifest& saved, PipelineSummary summary, const InputPlan& inputs);
// For state of format 1, of this very pipeline.
[[nodiscard]] Migration plan_conversion(const Manifest& saved, PipelineSummary summary);

// Each part to the one of its name. A table that is not among `kept_tables` is left out.
[[nodiscard]] StateMoves move_by_name(const PipelineSummary& before, const PipelineSummary& after,
                                      const std::set<std::string>& kept_tables);

}  // namespace keyfold
