#include "pipeline/databases.h"

#include <algorithm>
#include <set>

namespace keyfold {

// Slots are named for a whole cluster, so each of several sources has its own.
std::optional<PostgresSettings> postgres_settings_of(const SourceConfig& source, const Pipeline& pipeline,
                                                     const std::string& pipeline_name) {
  if (!source.postgres) return std::nullopt;
  const bool is_alone =
      std::ranges::count_if(pipeline.sources, [](const SourceConfig& each) { return each.postgres.has_value(); }) == 1;
  const std::string own_name = own_object_name(is_alone ? pipeline_name : pipeline_name + '_' + source.name);
  return PostgresSettings{*source.postgres, source.slot.empty() ? own_name : source.slot,
                          source.publication.empty() ? own_name : source.publication};
}

std::vector<std::optional<PgDatabase>> inspect_databases(const Pipeline& pipeline, const std::string& pipeline_name,
                                                         std::vector<TableSpec>& tables) {
  std::vector<std::optional<PgDatabase>> databases;
  std::set<std::uint32_t> found;
  for (const SourceConfig& source : pipeline.sources) {
    std::optional<PostgresSettings> settings = postgres_settings_of(source, pipeline, pipeline_name);
    if (!settings) {
      databases.emplace_back();
      continue;
    }
    std::vector<PgWantedTable> wanted;
    for (std::uint32_t table = 0; table < tables.size(); ++table) {
      // A table must be here unless another source may still turn out to have it.
      const bool has_other = std::ranges::any_of(pipeline.sources, [&](const SourceConfig& other) {
        return other.may_feed(table) && (!other.postgres || &other > &source);
      });
      if (source.may_feed(table))
        wanted.push_back({table, source.decode.routing.table || !(has_other || found.contains(table))});
    }
    PgDatabase database = inspect_database(source.name, std::move(*settings), wanted, tables);
    for (const PgTable& table : database.tables) found.insert(table.relation.table);
    databases.emplace_back(std::move(database));
  }
  return databases;
}

}  // namespace keyfold
