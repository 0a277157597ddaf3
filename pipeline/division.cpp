#include "pipeline/division.h"

#include <fmt/format.h>

#include <algorithm>

namespace keyfold {
namespace {

// One use of a table.
struct TableUsage {
  std::string topic;
  std::optional<RowPlacement> placement{};
  std::string columns{};  // Empty for the row's own key.
  std::string recipe{};
  std::string obstacle{};
};

const PgTable* find_in_database(const SourcePlan& source, std::uint32_t table) {
  return source.database ? source.database->find_table(table) : nullptr;
}

bool feeds(const SourcePlan& source, std::uint32_t table) {
  return source.database ? find_in_database(source, table) != nullptr : source.may_feed(table);
}

class TableDivider {
 public:
  TableDivider(const Pipeline& pipeline, const Plan& whole, const DivisionFacts& facts, InputPlan& inputs)
      : pipeline_(pipeline), whole_(whole), facts_(facts), inputs_(inputs), usages_(inputs.tables.size()) {}

  void divide(Slice slice) {
    for (std::uint32_t view = 0; view < pipeline_.views.size(); ++view) {
      const ViewConfig& config = pipeline_.views[view];
      if (config.query) continue;
      usages_[config.table].push_back({config.topic, placement_in(view)});
      const std::string obstacle = find_key_obstacle(config.table);
      add_joins(view, config.table, config.joins, inputs_.tables[config.table].key.fields, obstacle);
    }
    for (std::uint32_t table = 0; table < inputs_.tables.size(); ++table) {
      add_scans(table);
      TableSpec& spec = inputs_.tables[table];
      spec.share = share_of(table, slice);
      // Another slice's row that is too old to count must not be taken for a delete.
      const bool needs_stamps = !spec.share.is_by_key && whole_.tables[table].has_stamps();
      if (spec.share.hides_others && needs_stamps) spec.keeps_hidden_rows = true;
      spec.share.drops_others =
          spec.share.is_by_key || (spec.share.is_divided && !needs_stamps && !spec.has_several_sources);
    }
  }

 private:
  [[nodiscard]] RowPlacement placement_in(std::uint32_t view) const {
    const ViewPlan& planned = whole_.views[view];
    return {planned.partition_count, planned.encodes_keys ? planned.make_encoder : nullptr};
  }

  // Why the key of a view's table may not be what its key fields say.
  [[nodiscard]] std::string find_key_obstacle(std::uint32_t table) const {
    constexpr std::size_t kMaxKeyFields = 4;  // Each doubles the spellings to try.
    const TableSpec& spec = inputs_.tables[table];
    const auto brings_keys = [&](const SourcePlan& source) {
      return feeds(source, table) && (source.brings_keys(spec) || (!source.sql.empty() && spec.has_default_key()));
    };
    if (std::ranges::any_of(inputs_.sources, brings_keys))
      return fmt::format("table {} takes its keys from its source; set its 'key'", spec.name);
    if (spec.transform) return fmt::format("table {} has a transform", spec.name);
    return spec.key.fields.size() > kMaxKeyFields ? fmt::format("the key of table {} has many fields", spec.name) : "";
  }

  // `key_fields` are those of `parent` that match the view's key.
  void add_joins(std::uint32_t view, std::uint32_t parent, const std::vector<JoinConfig>& joins,
                 const std::vector<FieldPath>& key_fields, const std::string& parent_obstacle) {
    const std::uint32_t root = pipeline_.views[view].table;
    for (const JoinConfig& join : joins) {
      TableUsage usage{.topic = pipeline_.views[view].topic, .obstacle = parent_obstacle};
      std::vector<FieldPath> fields;
      std::vector<std::string> names;
      for (const FieldPath& field : key_fields) {
        const auto place = std::ranges::find(join.parent_field, field);
        if (place == join.parent_field.end()) {
          usage.obstacle = fmt::format("join '{}' is not on the view's key", join.name);
          break;
        }
        names.push_back(fields.emplace_back(join.field[place - join.parent_field.begin()]).text());
        if (has_match_rule(parent, field) || has_match_rule(join.table, fields.back()))
          usage.obstacle = fmt::format("equal values of {} may be written differently", names.back());
      }
      if (usage.obstacle.empty()) {
        const KeySpec& key = inputs_.tables[root].key;
        RowPlacement& placement = usage.placement.emplace(placement_in(view));
        placement.fields = fields;
        placement.view_key = key;
        placement.has_typed_fields = std::ranges::equal(key.fields, fields, [&](const auto& own, const auto& other) {
          const std::optional<PgType::Kind> kind = kind_of_column(root, own);
          return kind && kind == kind_of_column(join.table, other);
        });
        usage.columns = fmt::format("{}", fmt::join(names, ", "));
        usage.recipe = fmt::format("{} {} {}", fmt::join(key.prefixes, ""), static_cast<int>(key.format),
                                   placement.has_typed_fields);
      }
      usages_[join.table].push_back(usage);
      add_joins(view, join.table, join.joins, fields, usage.obstacle);
    }
  }

  [[nodiscard]] bool has_match_rule(std::uint32_t table, const FieldPath& field) const {
    return std::ranges::count(inputs_.tables[table].match_rules, field, &MatchRule::path) > 0;
  }

  // Nothing unless one database alone feeds the table, and so settles whether the field is a string.
  [[nodiscard]] std::optional<PgType::Kind> kind_of_column(std::uint32_t table, const FieldPath& field) const {
    if (inputs_.tables[table].has_several_sources || field.is_nested()) return std::nullopt;
    for (const SourcePlan& source : inputs_.sources) {
      const PgTable* found = find_in_database(source, table);
      const PgColumn* column = found != nullptr ? found->find_column(field.first_name()) : nullptr;
      if (column != nullptr && column->type.kind <= PgType::Kind::kNumber) return column->type.kind;
    }
    return std::nullopt;
  }

  void add_scans(std::uint32_t table) {
    const TableSpec& spec = inputs_.tables[table];
    const std::vector<Use> uses = whole_.uses_of({true, table});
    std::size_t body = kFirstJoinPart + spec.parts.size();
    for (std::size_t scan = 0; scan < spec.scans.size(); body += spec.scans[scan++].part_count) {
      const auto use = std::ranges::find(uses, body, [this](Use each) { return whole_.edge_of(each).body; });
      if (use == uses.end()) continue;
      const std::uint32_t view = whole_.operators[use->consumer].view;
      const ScannedViewKey& key = spec.scans[scan].view_key;
      TableUsage& usage = usages_[table].emplace_back(
          TableUsage{whole_.views[view].topic, std::nullopt, key.columns, key.recipe, key.obstacle});
      if (key.obstacle.empty()) usage.placement.emplace(placement_in(view)).scan = scan;
    }
  }

  // Why a slice must store the rows of others, even if it does not use them.
  [[nodiscard]] std::string find_log_obstacle(std::uint32_t table, bool is_by_key) const {
    const TableSpec& spec = inputs_.tables[table];
    for (const SourcePlan& source : inputs_.sources) {
      if (!feeds(source, table) || !source.has_partial_rows()) continue;
      const PgTable* found = find_in_database(source, table);
      if (found == nullptr)
        return fmt::format("source {} may send part of a row, and the rest must be at hand", source.name);
      if (!facts_.whole_row_tables.contains(spec.name)) {
        return fmt::format(
            "an update may leave out a large value{}; ALTER TABLE {} REPLICA IDENTITY FULL prevents that",
            found->partial_column.empty() ? "" : " of " + found->partial_column, found->relation.sql_name);
      }
      if (!spec.identity.empty() || (!is_by_key && (found->may_share_keys || spec.has_several_sources)))
        return "two of its rows may have one key";
    }
    return {};
  }

  [[nodiscard]] TableShare share_of(std::uint32_t table, Slice slice) const {
    TableShare share{.slice = slice, .hides_others = !usages_[table].empty(), .is_by_key = true};
    std::string obstacle = usages_[table].empty() ? "no view uses it" : "";
    std::set<std::string> dividers;
    std::set<std::string> recipes;
    for (const auto& [topic, placement, columns, recipe, own_obstacle] : usages_[table]) {
      recipes.insert(fmt::format("{} {} {} {}", topic, placement.has_value(), columns, recipe));
      if (!placement) {
        share.hides_others = false;
        if (obstacle.empty()) obstacle = fmt::format("in view {}, {}", topic, own_obstacle);
        continue;
      }
      share.placements.push_back(*placement);
      share.is_by_key = share.is_by_key && columns.empty() && !placement->make_encoder;
      dividers.insert(columns.empty() ? "its key" : columns);
    }
    if (obstacle.empty()) obstacle = find_log_obstacle(table, share.is_by_key);
    share.is_divided = obstacle.empty();
    share.is_by_key = share.is_by_key && share.is_divided;
    share.description = share.is_divided ? fmt::format("{}", fmt::join(dividers, ", and by ")) : obstacle;
    share.recipe = fmt::format("{} {}", share.is_divided, fmt::join(recipes, "\n"));
    return share;
  }

  const Pipeline& pipeline_;
  const Plan& whole_;
  const DivisionFacts& facts_;
  InputPlan& inputs_;
  std::vector<std::vector<TableUsage>> usages_;  // By table.
};

}  // namespace

std::set<std::string> find_whole_row_tables(const InputPlan& inputs) {
  std::set<std::string> names;
  for (std::uint32_t table = 0; table < inputs.tables.size(); ++table) {
    const auto may_be_partial = [table](const SourcePlan& source) {
      const PgTable* found = find_in_database(source, table);
      return found != nullptr && !found->partial_column.empty();
    };
    if (std::ranges::none_of(inputs.sources, may_be_partial)) names.insert(inputs.tables[table].name);
  }
  return names;
}

void divide_tables(const Pipeline& pipeline, Slice slice, const Plan& whole, const DivisionFacts& facts,
                   InputPlan& inputs) {
  TableDivider(pipeline, whole, facts, inputs).divide(slice);
  for (SourcePlan& source : inputs.sources) {
    source.is_relayed = source.database || source.url;
    source.decode.reads_own_partitions = facts.aligned_sources.contains(source.name) && may_be_aligned(source, inputs);
  }
}

// Expiry needs the time of every record.
bool may_be_aligned(const SourcePlan& source, const InputPlan& inputs) {
  if (source.reads_all_partitions || source.topics.size() != 1 || source.selection().has_patterns()) return false;
  const std::optional<std::uint32_t> table = source.decode.routing.table;
  if (!table) return false;
  const TableSpec& spec = inputs.tables[*table];
  return spec.share.is_by_key && spec.expire_after.count() == 0 && !source.decode.snapshots;
}

}  // namespace keyfold
