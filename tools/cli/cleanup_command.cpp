#include "tools/cli/cleanup_command.h"

#include "io/errors.h"
#include "pipeline/databases.h"

namespace keyfold {

void clean_up_databases(const Pipeline& pipeline, const std::string& name) {
  bool has_any = false;
  for (const SourceConfig& source : pipeline.sources) {
    const std::optional<PostgresSettings> settings = postgres_settings_of(source, pipeline, name);
    if (!settings) continue;
    has_any = true;
    remove_own_objects(*settings, source.slot.empty());
  }
  if (!has_any) throw UsageError("the pipeline has no 'postgres' source, so there is nothing to clean up");
}

}  // namespace keyfold
