#include "tools/cli/cleanup_command.h"

#include "io/errors.h"
#include "pipeline/databases.h"
#include "runner/cluster/oversight.h"

namespace keyfold {
namespace {

// False if there is none.
bool clean_up_databases(const Pipeline& pipeline, const std::string& name) {
  bool has_any = false;
  for (const SourceConfig& source : pipeline.sources) {
    const std::optional<PostgresSettings> settings = postgres_settings_of(source, pipeline, name);
    if (!settings) continue;
    has_any = true;
    remove_own_objects(*settings, source.slot.empty());
  }
  return has_any;
}

}  // namespace

void clean_up(const Pipeline& pipeline, const RunOptions& options) {
  if (options.is_cluster) {
    dissolve_cluster(options, [&] { clean_up_databases(pipeline, options.name); });
  } else if (!clean_up_databases(pipeline, options.name)) {
    throw UsageError("the pipeline has no 'postgres' source, so there is nothing to clean up");
  }
}

}  // namespace keyfold
