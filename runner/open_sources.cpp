#include "runner/open_sources.h"

#include <fmt/core.h>

#include "io/errors.h"
#include "io/files/file_list.h"
#include "io/files/file_source.h"
#include "io/http/url_source.h"
#include "io/kafka/topic_source.h"
#include "io/log.h"
#include "io/postgres/postgres_source.h"
#include "io/sources/chained_source.h"
#include "io/sql/sql_source.h"

namespace keyfold {
namespace {

std::unique_ptr<Source> open_source(const SourcePlan& source, const RunOptions& options, const SourceContext& context,
                                    const OpenRelayed& open_relayed) {
  if (source.make_custom) return source.make_custom(context);
  if (!source.sql.empty()) return make_sql_source(source.sql, context);
  if (!source.topics.empty()) {
    if (source.kafka.brokers.empty()) {
      throw UsageError(
          fmt::format("source {} reads topics, so it needs --brokers, or 'brokers' under [kafka]", source.name));
    }
    return make_topic_source(source.kafka, source.selection(), context);
  }
  if (!source.url && !source.database) {
    if (!options.follows) return std::make_unique<FileSource>(list_files(source.files), context);
    return make_followed_source(source.files, source.heartbeat.value_or(options.heartbeat), context);
  }
  std::unique_ptr<Source> live =
      source.is_relayed && open_relayed ? open_relayed(source, context) : open_live_source(source, options, context);
  if (source.files.empty()) return live;
  return chain_sources(std::make_unique<FileSource>(list_files(source.files), context), std::move(live));
}

}  // namespace

std::unique_ptr<Source> open_live_source(const SourcePlan& source, const RunOptions& options,
                                         const SourceContext& context) {
  if (source.database) return make_postgres_source(*source.database, options.rebuilds, context);
  if (!source.url) throw std::logic_error("the source has neither a database nor a URL");
  return make_url_source(
      {*source.url, source.headers, options.stall_timeout, options.archive_folder, options.archive_bytes}, context);
}

SourceContext context_of(const SourcePlan& source, const InputPlan& inputs, const RunOptions& options,
                         ReadProgress& progress) {
  return {source.decode,
          inputs.tables,
          options.workers,
          options.chunk_bytes,
          progress,
          !options.state_folder.empty(),
          options.ends_when_caught_up,
          source.name,
          options.skips_expired,
          options.memory.read_ahead_bytes,
          source.decode.reads_own_partitions ? options.slice : Slice(),
          options.is_cluster};
}

OpenSources open_sources(const InputPlan& inputs, const RunOptions& options, const OpenRelayed& open_relayed) {
  for (const std::string& unknown : inputs.unknown_fields) log(LogLevel::kWarning, unknown);
  OpenSources opened;
  for (const SourcePlan& source : inputs.sources) {
    const SourceContext context = context_of(source, inputs, options, opened.progress.emplace_back());
    for (std::uint32_t table = 0; table < inputs.tables.size(); ++table) {
      const std::shared_ptr<FieldSightings>& sightings = inputs.tables[table].sightings;
      if (sightings && source.may_feed(table)) context.progress.sightings.push_back(sightings);
    }
    opened.sources.push_back(open_source(source, options, context, open_relayed));
  }
  return opened;
}

}  // namespace keyfold
