#include "query/planner/operator_writer.h"

#include <fmt/format.h>

#include <algorithm>
#include <limits>

#include "io/json/json_text.h"
#include "query/planner/view_keys.h"
#include "query/programs/compiled_program.h"
#include "query/programs/group_totals.h"
#include "query/programs/scanner.h"

namespace keyfold::query {
namespace {

void add_columns(ColumnSet& set, const Part& part) {
  if (const auto* tuple = std::get_if<TuplePart>(&part)) {
    set.insert(tuple->columns.begin(), tuple->columns.end());
  } else if (const auto* document = std::get_if<DocumentPart>(&part)) {
    query::add_columns(set, document->record);
  } else if (const auto* match = std::get_if<MatchPart>(&part)) {
    for (const MatchTerm& term : match->terms) query::add_columns(set, term.expr);
  } else if (const auto* sort = std::get_if<SortPart>(&part)) {
    query::add_columns(set, sort->order);
  } else {
    for (const ExprPtr& value : std::get<KeyPart>(part).values) query::add_columns(set, value);
  }
}

// The segment's steps that `parts` depend on. Each Load has the columns to load, and `live` those that a scan must
// read.
std::vector<Instruction> live_steps(const Segment& segment, const std::vector<Part>& parts, ColumnSet& live) {
  for (const Part& part : parts) add_columns(live, part);
  std::vector<Instruction> kept;
  for (std::size_t index = segment.steps.size(); index-- > 0;) {
    Instruction instruction = segment.steps[index].instruction;
    if (auto* load = std::get_if<Load>(&instruction)) {
      query::add_columns(live, load->condition);
      for (const ColumnId column : segment.steps[index].offered) {
        if (live.erase(column) > 0) load->layout.columns.push_back(column);
      }
    } else if (const auto* definition = std::get_if<Definition>(&instruction)) {
      if (live.erase(definition->column) == 0) continue;
      query::add_columns(live, *definition);
    } else if (const auto* expansion = std::get_if<Expansion>(&instruction)) {
      query::add_columns(live, expansion->condition);
      live.erase(expansion->element);
      live.erase(expansion->ordinality);
      query::add_columns(live, expansion->function.argument);
    } else {
      query::add_columns(live, std::get<Condition>(instruction).expr);
    }
    kept.push_back(std::move(instruction));
  }
  std::ranges::reverse(kept);
  return kept;
}

Load& load_of(std::vector<Instruction>& instructions, std::size_t input) {
  return std::get<Load>(*std::ranges::find_if(instructions, [input](const Instruction& each) {
    const auto* load = std::get_if<Load>(&each);
    return load != nullptr && load->input == input;
  }));
}

std::string describe_filters(const Segment& segment) {
  std::string text;
  for (const Segment::Step& step : segment.steps) {
    if (const auto* condition = std::get_if<Condition>(&step.instruction))
      text += (text.empty() ? ", where " : " and ") + describe(*condition->expr);
  }
  return excerpt(text, 200);
}

ScannedField field_of(const Scan& scan, const Scan::Column& column) {
  const Expr& ref = *column.ref;
  const bool ignores_case = scan.schema->ignores_case && (column.is_declared || ref.name == lowercase(ref.name));
  return {ref.column, ignores_case ? FieldPath::of_name_in_any_case(ref.name) : FieldPath::of_name(ref.name), ref.type,
          is_json(ref.type.kind) && scan.schema->keeps_json_nulls && !scan.spec->types.contains(ref.name)};
}

class OperatorWriter {
 public:
  OperatorWriter(std::size_t column_count, std::vector<TableSpec>& tables)
      : column_count_(column_count), tables_(tables) {}

  WrittenOperators write_view(const Segment& segment, const ExprPtr& document, const KeyPart& key,
                              bool keeps_table_key) {
    key_ = key;
    keys_in_scans_ = find_key_in_scans(segment, key.values);
    if (keeps_table_key) {
      for (key_segment_ = &segment; !key_segment_->scan;) key_segment_ = key_segment_->inflows.front().from.get();
    }
    if (keeps_table_key && !segment.scan) {
      std::ignore = write(segment, {DocumentPart{document}});
      return std::move(written_);
    }
    const std::uint32_t root = reserve({.title = "send"}).index;
    if (keeps_table_key) {
      const Edge rows = write(segment, {DocumentPart{document}});
      written_.operators[root].inputs = {rows};
      return std::move(written_);
    }
    const Producer keyed = reserve({.kind = OperatorPlan::Kind::kKey,
                                    .title = "move to the key's shard",
                                    .fold = OperatorPlan::Fold::kOnly,
                                    .second_child_fault = "two rows of the query have this key"});
    Edge documents = write(segment, {DocumentPart{document}, key});
    documents.role = Edge::Role::kChildren;
    documents.match = documents.body + 1;
    if (written_.uses.empty()) throw TypeError("the query reads no table");
    written_.operators[keyed.index].inputs = {documents};
    written_.operators[root].inputs = {{Edge::Role::kRows, keyed, documents.body, documents.match},
                                       {Edge::Role::kCommands, {true, written_.uses.front().table}}};
    return std::move(written_);
  }

 private:
  Producer reserve(OperatorPlan plan) {
    constexpr std::size_t kMaxOperators = 400;
    if (written_.operators.size() == kMaxOperators)
      throw TypeError(fmt::format("the query is too large: it is over the limit of {} operators", kMaxOperators));
    written_.operators.push_back(std::move(plan));
    return {false, static_cast<std::uint32_t>(written_.operators.size() - 1)};
  }

  [[nodiscard]] std::shared_ptr<const ProgramSpec> program_of(std::vector<Instruction> instructions,
                                                              std::vector<Part> parts) const {
    return std::make_shared<ProgramSpec>(ProgramSpec{column_count_, std::move(instructions), std::move(parts)});
  }

  void add_program(Producer to, std::vector<Instruction> instructions, std::vector<Part> parts) {
    written_.operators[to.index].make_programs.emplace_back(
        [spec = program_of(std::move(instructions), std::move(parts))] {
          return std::make_unique<CompiledProgram>(spec);
        });
  }

  // Has the segment give `parts`. They follow each other from the body of the edge that it gives.
  Edge write(const Segment& segment, const std::vector<Part>& parts) {
    ColumnSet live;
    std::vector<Instruction> steps = live_steps(segment, parts, live);
    if (segment.scan) return write_scan(segment, live, program_of(std::move(steps), parts), parts.size());
    if (!live.empty()) throw std::logic_error("a query's plan reads a column that nothing gives");

    const Producer self = reserve(segment.plan);
    written_.operators[self.index].title += describe_filters(segment);
    if (segment.plan.kind == OperatorPlan::Kind::kDocument) {
      write_document_inputs(segment, self, steps);
    } else if (segment.plan.kind == OperatorPlan::Kind::kMap) {
      for (const Inflow& inflow : segment.inflows) {
        std::vector<Instruction> own = steps;
        write_children(segment, inflow, self, load_of(own, 0));
        add_program(self, std::move(own), parts);
      }
      return {.from = self};
    } else {
      for (std::size_t input = 0; input < segment.inflows.size(); ++input)
        write_children(segment, segment.inflows[input], self, load_of(steps, input));
    }
    add_program(self, steps, parts);
    if (segment.pair_condition) {
      Load right = load_of(steps, 1);
      right.is_required = true;
      add_program(self, {load_of(steps, 0), right}, {TuplePart{}});
    }
    return {.from = self};
  }

  void write_document_inputs(const Segment& segment, Producer self, std::vector<Instruction>& steps) {
    std::vector<Edge> inputs(1);
    std::vector<Part> matches;
    for (const Lookup& lookup : segment.lookups) {
      const Producer join = reserve(lookup.plan);
      write_children(segment, lookup.children, join, load_of(steps, inputs.size()));
      inputs.push_back({Edge::Role::kFragments, join});
      matches.emplace_back(lookup.parent_match);
    }
    inputs.front() = write_rows(*segment.inflows.front().from, load_of(steps, 0).layout, matches);
    for (std::size_t input = 1; input < inputs.size(); ++input) {
      Edge parents = inputs.front();
      parents.role = Edge::Role::kParents;
      parents.match = static_cast<PartIndex>(parents.body + input);
      load_of(steps, input).match_part = parents.match;
      std::vector<Edge>& of_join = written_.operators[inputs[input].from.index].inputs;
      of_join.insert(of_join.begin(), parents);
    }
    written_.operators[self.index].inputs = std::move(inputs);
  }

  // Adds an input to `consumer`, from which `load` gets its columns.
  void write_children(const Segment& segment, const Inflow& inflow, Producer consumer, Load& load) {
    std::vector<Part> parts;
    if (inflow.match) parts.emplace_back(*inflow.match);
    if (!inflow.order.empty()) parts.emplace_back(SortPart{inflow.order});
    const std::shared_ptr<AggregatorSpec> totals =
        inflow.aggregates ? plan_totals(segment, *inflow.aggregates, load) : nullptr;
    Edge edge = write_rows(*inflow.from, totals ? totals->rows : load.layout, parts);
    edge.role = Edge::Role::kChildren;
    if (inflow.match) edge.match = edge.body + 1;
    if (!inflow.order.empty()) edge.sort = edge.body + 2;
    OperatorPlan& plan = written_.operators[consumer.index];
    plan.inputs.push_back(edge);
    if (!totals) return;
    plan.fold = OperatorPlan::Fold::kAggregate;
    plan.make_aggregator = [totals] { return make_aggregator(totals); };
    if (plan.kind == OperatorPlan::Kind::kJoin) load.when_missing = totals_of_nothing(*totals);
  }

  // Keeps what `load` asks for, and puts its columns in the order of the totals' tuple.
  std::shared_ptr<AggregatorSpec> plan_totals(const Segment& segment, const std::vector<AggregateCall>& calls,
                                              Load& load) const {
    auto totals = std::make_shared<AggregatorSpec>(AggregatorSpec{column_count_});
    ColumnSet wanted(load.layout.columns.begin(), load.layout.columns.end());
    ColumnIds& tuple = load.layout.columns = {};
    const auto take = [&](ColumnId column) { return wanted.erase(column) > 0 && (tuple.push_back(column), true); };
    std::ranges::copy_if(segment.group_dependents, std::back_inserter(totals->dependents), take);
    std::ranges::copy_if(segment.group_keys, std::back_inserter(totals->keys), take);
    ColumnSet read(tuple.begin(), tuple.end());
    for (const AggregateCall& call : calls) {
      if (take(call.result)) query::add_columns(read, totals->calls.emplace_back(call));
    }
    totals->rows.columns.assign(read.begin(), read.end());
    return totals;
  }

  // Has the segment give the layout's columns, and then `parts`.
  Edge write_rows(const Segment& segment, Layout& layout, std::vector<Part> parts) {
    if (segment.scan && segment.scan->schema->columns.empty() &&
        std::erase(layout.columns, segment.scan->whole_row->column) > 0) {
      layout.value_column = segment.scan->whole_row->column;
    }
    parts.insert(parts.begin(), TuplePart{layout.columns});
    Edge edge = write(segment, parts);
    layout.part = edge.body;
    edge.reads_value = layout.value_column.has_value();
    return edge;
  }

  Edge write_scan(const Segment& segment, const ColumnSet& live, const std::shared_ptr<const ProgramSpec>& program,
                  std::size_t part_count) {
    const Scan& scan = *segment.scan;
    const auto if_live = [&live](const ExprPtr& ref) {
      return live.contains(ref->column) ? std::optional(ref->column) : std::nullopt;
    };
    ScanReads reads{{}, if_live(scan.whole_row), scan.schema->columns, {}, if_live(scan.rank), if_live(scan.key)};
    std::ranges::transform(scan.shadowed, std::back_inserter(reads.shadowed), FieldPath::of_name_in_any_case);
    ScanSpec spec{part_count};
    TableUse& use = use_of(scan.table);
    // The * of an EXISTS reads nothing.
    const auto is_live = [&live](const Scan::Column& column) { return live.contains(column.ref->column); };
    if (scan.is_read_whole && std::ranges::all_of(scan.columns, is_live)) use.reads_all_columns = true;
    for (const auto& [ref, is_declared] : scan.columns) {
      if (!live.contains(ref->column) && !(is_declared && reads.whole_row)) continue;
      if (std::ranges::count(use.columns, ref->name, &Field::name) == 0) use.columns.push_back({ref->name, ref->type});
      if (!live.contains(ref->column)) continue;
      reads.fields.push_back(field_of(scan, {ref, is_declared}));
      if (scan.schema->is_open) spec.undeclared_fields.push_back(reads.fields.back().path);
    }
    spec.make_scanner = [reads, program] { return make_scanner(reads, program); };
    spec.view_key = write_view_key(segment);
    TableSpec& table = tables_[scan.table];
    if (table.part_count() + part_count > std::numeric_limits<PartIndex>::max())
      throw TypeError(fmt::format("the pipeline's queries use the table '{}' too many times", table.name));
    const auto body = static_cast<PartIndex>(table.part_count());
    table.scans.push_back(std::move(spec));
    return {.from = {true, scan.table},
            .body = body,
            .is_computed = true,
            .title = fmt::format("scan {}{}", scan.title, describe_filters(segment))};
  }

  // It leaves out the scan's filters, so that changing them moves no row.
  [[nodiscard]] ScannedViewKey write_view_key(const Segment& segment) const {
    const Scan& scan = *segment.scan;
    const auto& [values, obstacle] = keys_in_scans_.at(&segment);
    if (&segment == key_segment_ || (key_.is_table_key && values == Exprs{scan.key})) return {.is_own_key = true};
    if (!obstacle.empty()) return {.obstacle = obstacle};
    KeyPart part = key_;
    part.values = values;
    ColumnSet live;
    add_columns(live, part);
    ScanReads reads;
    for (const Scan::Column& column : scan.columns) {
      if (live.erase(column.ref->column) > 0) reads.fields.push_back(field_of(scan, column));
    }
    if (!live.empty()) return {.obstacle = "the view's key is not made of its columns"};
    ScannedViewKey key{
        .make_scanner = [reads, program = program_of({}, {part})] { return make_scanner(reads, program); },
        .recipe = fmt::format("{} {} {}", static_cast<int>(part.format), json_quoted(part.separator),
                              fmt::join(part.names, ","))};
    for (const ExprPtr& value : values) {
      key.columns += (key.columns.empty() ? "" : ", ") + describe(*value);
      key.recipe += fmt::format(" {} {}", describe(*value), describe(value->type));
    }
    for (const ScannedField& field : reads.fields) key.recipe += ' ' + describe(field.type);
    return key;
  }

  TableUse& use_of(std::uint32_t table) {
    const auto found = std::ranges::find(written_.uses, table, &TableUse::table);
    return found != written_.uses.end() ? *found : written_.uses.emplace_back(TableUse{table});
  }

  const std::size_t column_count_;
  std::vector<TableSpec>& tables_;
  KeyPart key_;
  const Segment* key_segment_ = nullptr;  // The scan whose own keys are the view's.
  std::map<const Segment*, KeyInScan> keys_in_scans_;
  WrittenOperators written_;
};

}  // namespace

WrittenOperators write_operators(const Segment& segment, const ExprPtr& document, const KeyPart& key,
                                 bool keeps_table_key, std::size_t column_count, std::vector<TableSpec>& tables) {
  return OperatorWriter(column_count, tables).write_view(segment, document, key, keeps_table_key);
}

}  // namespace keyfold::query
