// A pipeline's PostgreSQL sources, taken together.
#pragma once

#include <optional>
#include <string>
#include <vector>

#include "io/postgres/database.h"
#include "pipeline/pipeline.h"

namespace keyfold {

// With the slot's and the publication's names filled in. Nothing for another kind of source.
[[nodiscard]] std::optional<PostgresSettings> postgres_settings_of(const SourceConfig& source, const Pipeline& pipeline,
                                                                   const std::string& pipeline_name);

// By source. It changes nothing on the servers, and gives `tables` their primary keys.
[[nodiscard]] std::vector<std::optional<PgDatabase>> inspect_databases(const Pipeline& pipeline,
                                                                       const std::string& pipeline_name,
                                                                       std::vector<TableSpec>& tables);

}  // namespace keyfold
