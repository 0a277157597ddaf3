// Resolves a description into what a run follows. Neither plan is changed once it is made.
//
// There are two because of the order of a start. Sources are opened from the first, so that a missing input fails
// before any topic is created. The second needs those topics.
#pragma once

#include <optional>
#include <set>
#include <vector>

#include "engine/plan.h"
#include "io/connect/record_sample.h"
#include "io/kafka/topic_selection.h"
#include "io/postgres/database.h"
#include "io/registry/client.h"
#include "pipeline/pipeline.h"
#include "pipeline/run_options.h"

namespace keyfold {

// Its `kafka` is complete.
struct SourcePlan : SourceConfig {
  std::optional<PgDatabase> database;
  std::vector<TableSample> samples{};          // By table.
  std::vector<std::string> excluded_topics{};  // That its patterns must not match.
  bool is_relayed = false;                     // One instance reads it for all slices.

  [[nodiscard]] TopicSelection selection() const { return TopicSelection(topics, excluded_topics); }
};

struct ViewQuery : query::QueryPlan {
  KeyFormat key_format = KeyFormat::kJson;  // Unless it has its table's key.
};
// By view. Nothing for one without a query.
using ViewQueries = std::vector<std::optional<ViewQuery>>;

// How input becomes rows: the sources and tables, resolved against the databases' catalogs.
struct InputPlan {
  std::vector<SourcePlan> sources;
  std::vector<TableSpec> tables;
  ViewQueries queries;
  std::vector<query::ViewEncoding> encodings;  // By view, without what the registry and the topic tell.
  std::shared_ptr<SchemaCache> schemas;        // Null without a registry.
  std::string record_types;                    // See encode_record_types().
  std::vector<std::string> unknown_fields;     // A sentence for each that a setting names and its table lacks.
  Digest definition;                           // See definition_of().
  Digest format_1_definition;
};

// What a view's topic can take.
struct TopicLimits {
  std::uint32_t partition_count = 1;
  std::size_t max_record_bytes = std::numeric_limits<std::size_t>::max();
  query::EncodingTarget target{};
};

// What a cluster has found out from its servers. It holds to that, so that all its instances divide the tables alike.
struct DivisionFacts {
  std::set<std::string> whole_row_tables{};  // PostgreSQL's, whose updates leave out no value.
  std::set<std::string> aligned_sources{};   // Whose topic is partitioned like the output.
};

struct Planning {
  bool is_check = false;  // What a server does not tell is then left unknown.
  RegistryWait registry_wait{};
  // Those of the state that is to be continued, if there is one.
  std::function<std::optional<std::string>()> saved_record_types{};
  // These two are for several slices. Without them, the views and the catalogs are asked.
  std::vector<TopicLimits> topics{};
  std::optional<DivisionFacts> facts{};
};

// Reads the catalogs and a few records, and changes nothing on any server. Throws if a database is not ready to be
// followed.
[[nodiscard]] InputPlan plan_inputs(const Pipeline& pipeline, const RunOptions& options, const Planning& planning = {});

// What the views ask for, which is all there is to know without a broker.
[[nodiscard]] std::vector<TopicLimits> requested_topics(const Pipeline& pipeline, const RunOptions& options);

// How rows become records: the engine's stages. `topics` go by view.
[[nodiscard]] Plan plan_stages(const Pipeline& pipeline, const RunOptions& options, const InputPlan& inputs,
                               const std::vector<TopicLimits>& topics);

}  // namespace keyfold
