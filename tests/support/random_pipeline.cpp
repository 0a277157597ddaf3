#include "tests/support/random_pipeline.h"

#include <fmt/format.h>

#include "tests/support/simulation.h"

namespace keyfold {
namespace {

ScriptRecord random_event(Random& random, std::uint32_t table) {
  Edit edit{random.chance(0.25) ? Edit::Kind::kErase : Edit::Kind::kPut, table};
  if (random.chance(0.1)) edit.kind = Edit::Kind::kReset;
  std::vector<std::string> texts;
  for (std::uint32_t left = edit.kind == Edit::Kind::kReset ? random.below(8) : 1 + random.below(3); left > 0; --left)
    texts.push_back(edit.rows.emplace_back(random_row(random)).json());
  const char* name = edit.kind == Edit::Kind::kPut ? "update" : "remove";
  return {
      fmt::format("event: {}\ndata: [{}]\n\n", edit.kind == Edit::Kind::kReset ? "reset" : name, fmt::join(texts, ",")),
      {edit}};
}

std::vector<JoinConfig> random_joins(Random& random, std::uint32_t table_count, int depth) {
  std::vector<JoinConfig> joins(depth < 3 ? random.below(3) : 0);
  const auto field = [&random] { return FieldPath(random.chance(0.5) ? "id" : "x"); };
  for (std::size_t index = 0; index < joins.size(); ++index) {
    joins[index] = {.name = fmt::format("j{}", index),
                    .table = random.below(table_count),
                    .field = {field()},
                    .parent_field = {field()},
                    .many = random.chance(0.4),
                    .required = random.chance(0.2),
                    .joins = random_joins(random, table_count, depth + 1)};
  }
  return joins;
}

}  // namespace

ViewConfig random_view(Random& random, std::string topic, std::uint32_t table_count, int depth) {
  const std::uint32_t table = random.below(table_count);
  if (random.chance(0.5))
    return {std::move(topic), table, 1 + random.below(9), Envelope::kUpsert, random_joins(random, table_count, depth)};
  const ModelQuery& query = model_queries()[random.below(model_queries().size())];
  ViewConfig view =
      query_view(std::move(topic), sql_of(query, table, random.below(table_count)), table_count, query.key);
  view.partitions = 1 + random.below(9);
  return view;
}

Pipeline random_pipeline(Random& random) {
  const std::uint32_t table_count = 1 + random.below(3);
  Pipeline pipeline;
  for (std::uint32_t table = 0; table < table_count; ++table)
    pipeline.tables.push_back({table_name(table), {FieldPath("id")}, KeyFormat::kText});
  for (std::uint32_t left = table_count + random.below(2); left > 0; --left) {
    SourceConfig& source = pipeline.sources.emplace_back(SourceConfig{fmt::format("s{}", left)});
    source.decode.format = find_format(random.chance(0.35) ? "debezium" : "sse");
    if (!source.names_tables() || random.chance(0.5)) source.decode.routing.table = left % table_count;
  }
  for (std::uint32_t left = 1 + random.below(2); left > 0; --left) {
    const int depth = 1 + static_cast<int>(random.below(3));
    add_view(pipeline, random_view(random, fmt::format("v{}", left), table_count, depth));
    if (random.chance(0.15)) pipeline.views.back().envelope = Envelope::kDiff;
  }
  return pipeline;
}

SimulationSettings random_settings(Random& random) {
  return {.seed = random.below(1 << 30),
          .shard_count = 1 + random.below(random.chance(0.2) ? 8 : 3),
          .backlog_limit_bytes = random.chance(0.5) ? std::size_t{1} : 2000,
          .is_coalescing = random.chance(0.15),
          .piece_changes = random.chance(0.5) ? 1 + random.below(4) : 4096,
          .turn_budget = random.chance(0.5) ? 1 + random.below(4) : 16'384,
          .has_windows = random.chance(0.25),
          // A spill after every turn, now and then, or never.
          .state_bytes = random.chance(0.4) ? std::size_t{1} << 40 : random.below(3) * random.below(1 << 20),
          .keeps_feed_rows = random.chance(0.5)};
}

ModelRow random_row(Random& random) {
  return {random.below(kIdCount), random.below(kIdCount), std::to_string(random.below(random.chance(0.5) ? 2 : 50))};
}

Edit random_database_edit(Random& random, std::uint32_t table) {
  if (random.chance(0.02)) return {Edit::Kind::kReset, table};
  ModelRow row = random_row(random);
  if (random.chance(0.2)) return {Edit::Kind::kErase, table, {row}};
  if (random.chance(0.7)) return {Edit::Kind::kPut, table, {row}};
  row.v = R"("__debezium_unavailable_value")";
  return {Edit::Kind::kMove, table, {row}, (row.id + 1 + random.below(kIdCount - 1)) % kIdCount};
}

std::string debezium_line(const Edit& edit, std::uint64_t transaction) {
  const std::string table = table_name(edit.table);
  if (edit.kind == Edit::Kind::kReset)
    return fmt::format(R"({{"source":{{"table":"{}","txId":{}}},"op":"t"}})"
                       "\n",
                       table, transaction);
  const std::string row = edit.rows.front().json();
  if (edit.kind == Edit::Kind::kErase)
    return debezium_line(table, transaction, fmt::format(R"({{"id":{}}})", edit.rows.front().id), "null");
  return debezium_line(table, transaction,
                       edit.kind == Edit::Kind::kMove ? fmt::format(R"({{"id":{}}})", edit.old_id) : "null", row);
}

std::vector<ScriptRecord> random_script(Random& random, const Pipeline& pipeline, std::uint32_t source) {
  const SourceConfig& config = pipeline.sources[source];
  const auto table = [&] { return config.decode.routing.table.value_or(random.below(pipeline.tables.size())); };
  std::vector<ScriptRecord> script;
  for (std::uint64_t step = 0; step < 60 / pipeline.sources.size(); ++step) {
    if (!config.names_tables()) {
      script.push_back(random_event(random, table()));
      continue;
    }
    std::vector<Edit> edits;
    for (std::uint32_t left = random.chance(0.3) ? 1 + random.below(10) : 1; left > 0; --left)
      script.push_back({debezium_line(edits.emplace_back(random_database_edit(random, table())), step)});
    script.push_back({"{\"status\":\"END\"}\n", std::move(edits)});
  }
  return script;
}

}  // namespace keyfold
