#include "tests/support/simulation.h"

#include <fmt/core.h>

namespace keyfold {

Pipeline pipeline_of(std::string_view format, const std::vector<std::string>& tables, std::vector<ViewConfig> views) {
  Pipeline pipeline{.sources = {{.decode = {.format = find_format(format)}}}, .views = std::move(views)};
  if (!pipeline.sources.front().names_tables()) pipeline.sources.front().decode.routing.table = 0;
  for (const std::string& name : tables) pipeline.tables.push_back({name, {FieldPath("id")}, KeyFormat::kText});
  return pipeline;
}

JoinConfig join_of(std::string name, std::uint32_t table, std::string field, std::string parent_field) {
  return {std::move(name), table, {FieldPath(std::move(field))}, {FieldPath(std::move(parent_field))}};
}

std::string debezium_line(std::string_view table, std::uint64_t transaction, std::string_view before,
                          std::string_view after) {
  return fmt::format(R"({{"before":{},"after":{},"source":{{"table":"{}","txId":{}}},"op":"{}"}})"
                     "\n",
                     before, after, table, transaction, after == "null" ? 'd' : 'u');
}

}  // namespace keyfold
