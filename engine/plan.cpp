#include "engine/plan.h"

#include <algorithm>

namespace keyfold {

void Plan::add_operators(std::uint32_t view, std::span<const OperatorPlan> added) {
  const auto first = static_cast<std::uint32_t>(operators.size());
  for (const OperatorPlan& each : added) {
    OperatorPlan& placed = operators.emplace_back(each);
    placed.view = view;
    for (Edge& edge : placed.inputs) edge.from.index += edge.from.is_table ? 0 : first;
  }
}

bool Plan::has_unit() const {
  return std::ranges::count(operators, OperatorPlan::Kind::kUnit, &OperatorPlan::kind) > 0;
}

std::vector<Use> Plan::uses_of(Producer producer) const {
  std::vector<Use> uses;
  for (std::uint32_t consumer = 0; consumer < operators.size(); ++consumer) {
    for (std::uint32_t input = 0; input < operators[consumer].inputs.size(); ++input) {
      if (edge_of({consumer, input}).from == producer) uses.push_back({consumer, input});
    }
  }
  return uses;
}

std::uint32_t Plan::root_of(std::uint32_t view) const {
  return static_cast<std::uint32_t>(std::ranges::find(operators, view, &OperatorPlan::view) - operators.begin());
}

std::optional<std::uint32_t> Plan::key_table_of(std::uint32_t view) const {
  Producer producer{false, root_of(view)};
  while (!producer.is_table && operators.at(producer.index).kind == OperatorPlan::Kind::kDocument)
    producer = operators[producer.index].inputs.front().from;
  return producer.is_table ? std::optional(producer.index) : std::nullopt;
}

bool Plan::is_plain_feed(std::uint32_t table) const {
  const std::vector<Use> uses = uses_of({true, table});
  if (uses.size() != 1 || tables[table].takes_partial_rows) return false;
  const OperatorPlan& consumer = operators[uses.front().consumer];
  return is_root(uses.front().consumer) && consumer.inputs.size() == 1 && consumer.make_programs.empty() &&
         views[consumer.view].envelope == Envelope::kUpsert;
}

std::uint32_t Plan::view_of_feed(std::uint32_t table) const {
  return operators[uses_of({true, table}).front().consumer].view;
}

bool Plan::reads(std::uint32_t view, std::uint32_t table) const {
  return std::ranges::any_of(uses_of({true, table}), [&](Use use) { return operators[use.consumer].view == view; });
}

std::uint32_t Plan::partition_count_of(std::uint32_t table) const {
  for (std::uint32_t view = 0; view < views.size(); ++view) {
    if (key_table_of(view) == table) return views[view].partition_count;
  }
  return 1;
}

std::uint32_t Plan::ledger_partition_count(std::uint32_t view) const {
  const std::optional<std::uint32_t> table = key_table_of(view);
  return table ? partition_count_of(*table) : views[view].partition_count;
}

}  // namespace keyfold
