// Resolves a description into what a run follows. Neither plan is changed once it is made.
//
// There are two because of the order of a start. Sources are opened from the first, so that a missing input fails
// before any topic is created. The second needs those topics.
#pragma once

#include <optional>
#include <vector>

#include "engine/plan.h"
#include "io/postgres/database.h"
#include "pipeline/pipeline.h"
#include "pipeline/run_options.h"

namespace keyfold {

struct SourcePlan : SourceConfig {
  std::optional<PgDatabase> database;
};

// How input becomes rows: the sources and tables, resolved against the databases' catalogs.
struct InputPlan {
  std::vector<SourcePlan> sources;
  std::vector<TableSpec> tables;
  std::vector<std::string> unknown_fields;  // A sentence for each that a setting names and its table lacks.
  Digest definition;                        // See definition_of().
  Digest format_1_definition;
};

// Reads the catalogs, and changes nothing on any server. Throws if a database is not ready to be followed.
[[nodiscard]] InputPlan plan_inputs(const Pipeline& pipeline, const RunOptions& options);

// What a view's topic can take.
struct TopicLimits {
  std::uint32_t partition_count = 1;
  std::size_t max_record_bytes = std::numeric_limits<std::size_t>::max();
};

// What the views ask for, which is all there is to know without a broker.
[[nodiscard]] std::vector<TopicLimits> requested_topics(const Pipeline& pipeline, const RunOptions& options);

// How rows become records: the engine's stages. `topics` go by view.
[[nodiscard]] Plan plan_stages(const Pipeline& pipeline, const RunOptions& options, const InputPlan& inputs,
                               const std::vector<TopicLimits>& topics);

}  // namespace keyfold
