#include "runner/migration/migration.h"

#include <fmt/format.h>

#include <map>

#include "io/json/json_text.h"
#include "io/kafka/topic_position.h"
#include "runner/migration/differences.h"
#include "runner/migration/positions.h"

namespace keyfold {
namespace {

class Migrator {
 public:
  Migrator(const Manifest& saved, PipelineSummary summary, const InputPlan& inputs)
      : saved_(saved), before_(decode_summary(saved.summary)), after_(std::move(summary)), inputs_(inputs) {}

  Migration plan() && {
    migration_.differences = list_differences(before_, after_);
    if (saved_.timeline.withheld_views.empty()) forget_owed_positions(before_);
    follow_renamed_sources();
    match_sources();
    find_lacking_tables();
    // Each round may empty more tables, which other sources must then read again too.
    for (std::size_t count = ~std::size_t{0}; std::exchange(count, read_again_.size()) != read_again_.size();) {
      for (std::uint32_t source = 0; source < sources_.size(); ++source) rewind(source);
    }
    move_entries();
    migration_.manifest = saved_;
    migration_.manifest.timeline.restored = Timeline::Restored::kMigrated;
    move_sources();
    move_views();
    for (const auto& [name, cause] : read_again_)
      migration_.actions.push_back(fmt::format("table {} is read from its source, because {}", name, cause));
    migration_.manifest.summary = encode_summary(after_);
    return std::move(migration_);
  }

 private:
  struct SourceState {
    std::optional<std::uint32_t> old{};  // Nothing if it starts afresh.
    std::string position{};
    bool must_hold_all = false;  // That its position does not cover.
    std::string old_position{};
  };

  void read_again(std::uint32_t old_table, const std::string& cause) {
    const std::string& name = before_.tables.at(old_table).name;
    if (find_named(after_.tables, name)) read_again_.try_emplace(name, cause);
  }

  [[nodiscard]] const SourceMemory& memory_of(std::uint32_t old_source) const {
    return saved_.timeline.sources.at(old_source);
  }

  // Otherwise a new name would be enough to lose the rows of input that is gone.
  void follow_renamed_sources() {
    for (std::uint32_t old = 0; old < before_.sources.size(); ++old) {
      PipelineSummary::Source& source = before_.sources[old];
      for (std::uint32_t number = 0; number < after_.sources.size() && !find_named(after_.sources, source.name);
           ++number) {
        const PipelineSummary::Source& successor = after_.sources[number];
        const auto is_fed = [&](std::uint32_t old_table) {
          const std::optional<std::uint32_t> table = find_named(after_.tables, before_.tables.at(old_table).name);
          return table && inputs_.sources[number].may_feed(*table);
        };
        if (successor.kind != source.kind || find_named(before_.sources, successor.name) ||
            std::ranges::none_of(memory_of(old).fed_tables, is_fed))
          continue;
        migration_.actions.push_back(
            fmt::format("source {} takes the place of source {}", successor.name, source.name));
        for (PipelineSummary::Table& table : before_.tables)
          std::ranges::replace(table.holders, source.name, successor.name);
        source.name = successor.name;
        renamed_.insert(old);
      }
    }
  }

  void match_sources() {
    sources_.resize(after_.sources.size());
    for (std::uint32_t old = 0; old < before_.sources.size(); ++old) {
      const PipelineSummary::Source& source = before_.sources[old];
      const std::optional<std::uint32_t> number = find_named(after_.sources, source.name);
      const bool is_same_kind = number && after_.sources[*number].kind == source.kind;
      const bool is_same = is_same_kind && after_.sources[*number].settings == source.settings &&
                           (!renamed_.contains(old) || inputs_.sources[*number].database);
      // A slot goes on, whatever tables are read from it.
      if (is_same || (is_same_kind && inputs_.sources[*number].database))
        sources_[*number] = {old, saved_.sources.at(old).position.bytes};
      if (is_same_kind) {
        sources_[*number].old_position = saved_.sources.at(old).position.bytes;
        sources_[*number].must_hold_all = !sources_[*number].old;
        after_.sources[*number].owed_positions = source.owed_positions;
      }
      if (is_same) continue;
      for (const std::uint32_t table : memory_of(old).fed_tables) {
        if (!number || !sources_[*number].old || !still_feeds(*number, table))
          read_again(table, fmt::format("source {} {}", source.name, number ? "has changed" : "is removed"));
      }
    }
  }

  [[nodiscard]] bool still_feeds(std::uint32_t source, std::uint32_t old_table) const {
    const std::optional<std::uint32_t> table = find_named(after_.tables, before_.tables.at(old_table).name);
    const std::optional<std::uint32_t> only = inputs_.sources[source].decode.routing.table;
    return table && !only && !before_.sources[sources_[source].old.value_or(0)].settings.contains("table");
  }

  void find_lacking_tables() {
    for (PipelineSummary::Table& table : after_.tables) {
      const std::optional<std::uint32_t> old = find_named(before_.tables, table.name);
      if (!old) {
        read_again_[table.name] = "it is new";
        continue;
      }
      const PipelineSummary::Table& old_table = before_.tables[*old];
      if (const std::string cause = find_lack(before_, after_, old_table, table); !cause.empty())
        read_again(*old, cause);
      if (std::ranges::count(changed_settings(old_table.settings, table.settings), "types") == 0) continue;
      for (std::size_t source = 0; source < sources_.size(); ++source) {
        const std::optional<std::uint32_t> old_source = sources_[source].old;
        if (old_source && memory_of(*old_source).fed_tables.contains(*old) &&
            has_typed_rows(inputs_.sources[source], sources_[source].position))
          read_again(*old, "its types have changed");
      }
    }
  }

  // Whether rows that the source has left out may be those of a table that is now wanted.
  [[nodiscard]] bool wants_ignored(std::uint32_t source, const SourceMemory& memory) const {
    for (std::uint32_t table = 0; table < after_.tables.size(); ++table) {
      const TableSpec& spec = inputs_.tables[table];
      if (find_named(before_.tables, spec.name) || !inputs_.sources[source].may_feed(table)) continue;
      const auto may_be_it = [&spec](const std::string& name) {
        return name == kAnyTable || !spec.partition_tables.empty() ||
               equals_in_any_case(without_schema(name), without_schema(spec.name));
      };
      if (std::ranges::any_of(memory.ignored_tables, may_be_it)) return true;
    }
    return false;
  }

  void rewind(std::uint32_t number) {
    const SourcePlan& source = inputs_.sources[number];
    SourceState& state = sources_[number];
    if (!state.old || source.database) return;
    const SourceMemory& memory = memory_of(*state.old);
    OldTables lost;
    for (const std::uint32_t table : memory.fed_tables) {
      if (read_again_.contains(before_.tables.at(table).name)) lost.insert(table);
    }
    const bool wants_more = wants_ignored(number, memory);
    const bool is_needed = !lost.empty() || wants_more;
    state.must_hold_all = state.must_hold_all || is_needed;
    OldTables fed;
    if (is_needed && !can_rewind_by_topic(source, state.position, memory)) {
      fed = memory.fed_tables;
      state.old.reset();
      state.position.clear();
    } else if (!source.topics.empty()) {
      fed = rewind_topics(source, state.position, lost, wants_more);
    }
    for (const std::uint32_t table : fed)
      read_again(table, fmt::format("it shares input of source {} that is read again or removed", source.name));
  }

  // A transaction spans topics, and not every format tells which tables a topic has fed.
  [[nodiscard]] static bool can_rewind_by_topic(const SourcePlan& source, std::string_view position,
                                                const SourceMemory& memory) {
    if (source.topics.empty() || !source.decode.transaction_topic.empty() || source.decode.routing.table_from)
      return false;
    OldTables known;
    for (const auto& [name, topic] : decode_topic_positions(position))
      known.insert(topic.tables.begin(), topic.tables.end());
    return std::ranges::includes(known, memory.fed_tables) && !memory.ignored_tables.contains(kAnyTable);
  }

  void move_entries() {
    std::set<std::string> kept;
    for (PipelineSummary::Table& table : after_.tables) {
      if (read_again_.contains(table.name)) continue;
      kept.insert(table.name);
      table.has_rows = before_.tables.at(find_named(before_.tables, table.name).value_or(0)).has_rows;
    }
    migration_.moves = move_by_name(before_, after_, kept);
    std::ranges::fill(migration_.moves.sources, std::nullopt);
    for (std::uint32_t source = 0; source < sources_.size(); ++source) {
      if (const std::optional<std::uint32_t> old = sources_[source].old) migration_.moves.sources[*old] = source;
    }
  }

  void move_sources() {
    Manifest& manifest = migration_.manifest;
    manifest.sources.clear();
    manifest.timeline.sources.clear();
    for (std::uint32_t number = 0; number < sources_.size(); ++number) {
      const SourcePlan& source = inputs_.sources[number];
      auto& [old, position, must_hold_all, old_position] = sources_[number];
      if (old && source.database && !source.is_relayed)
        position = renumber_shapes(*source.database, position, migration_.moves, altered_);
      if (old && !source.topics.empty()) position = renumber_topics(position, migration_.moves);
      manifest.sources.push_back({source.name, {position, ""}});
      manifest.timeline.sources.push_back(old ? renumbered(memory_of(*old)) : SourceMemory());
      if (!old) migration_.fresh_sources.insert(number);
      // A topic that is read for the first time may have lost records too.
      for (std::uint32_t table = 0; table < after_.tables.size() && !source.topics.empty(); ++table)
        must_hold_all = must_hold_all || (source.may_feed(table) && read_again_.contains(after_.tables[table].name));
      if (must_hold_all) after_.sources[number].owed_positions.push_back(old_position);
      if (must_hold_all && (source.url || source.make_custom || source.reads_a_pipe()))
        migration_.refusals.push_back(
            fmt::format("source {} would have to be read again, and keeps no history", source.name));
    }
  }

  [[nodiscard]] SourceMemory renumbered(const SourceMemory& old) const {
    SourceMemory memory{
        old.has_steps, old.marks_transactions, std::vector<std::string>(after_.tables.size()), {}, old.ignored_tables};
    for (std::uint32_t table = 0; table < before_.tables.size(); ++table) {
      const std::string& name = before_.tables[table].name;
      const std::optional<std::uint32_t> number = find_named(after_.tables, name);
      if (number && table < old.origins.size()) memory.origins[*number] = old.origins[table];
      if (!old.fed_tables.contains(table)) continue;
      if (number) {
        memory.fed_tables.insert(*number);
      } else {
        memory.ignored_tables.insert(name);
      }
    }
    return memory;
  }

  void move_views() {
    Timeline& timeline = migration_.manifest.timeline;
    const bool was_withholding = !std::exchange(timeline.withheld_views, {}).empty();
    for (const std::uint32_t old : std::exchange(timeline.loading_tables, {})) {
      if (const std::optional<std::uint32_t> table = find_named(after_.tables, before_.tables.at(old).name))
        altered_.insert(*table);
    }
    migration_.manifest.topics.clear();
    after_.former_topics = before_.former_topics;
    for (std::uint32_t view = 0; view < after_.views.size(); ++view) {
      if (was_withholding || waits_for_rows(after_.views[view].name)) timeline.withheld_views.insert(view);
      move_view(view);
    }
    for (const PipelineSummary::View& view : before_.views) {
      if (find_named(after_.views, view.name)) continue;
      migration_.actions.push_back(fmt::format("topic {} is left as it is", view.name));
      if (!view.settings.contains("envelope")) after_.former_topics.push_back(view.name);
    }
  }

  [[nodiscard]] bool waits_for_rows(const std::string& topic) const {
    for (std::uint32_t number = 0; number < after_.tables.size(); ++number) {
      const PipelineSummary::Table& table = after_.tables[number];
      if ((read_again_.contains(table.name) || altered_.contains(number)) &&
          std::ranges::count(table.topics, topic) > 0)
        return true;
    }
    return false;
  }

  void move_view(std::uint32_t number) {
    const PipelineSummary::View& view = after_.views[number];
    const std::optional<std::uint32_t> old = find_named(before_.views, view.name);
    migration_.manifest.topics.push_back(old ? saved_.topics.at(*old) : TopicMark());
    const std::vector<std::string> changed =
        old ? changed_settings(before_.views[*old].settings, view.settings) : std::vector<std::string>();
    if (!old) migration_.new_views.push_back({number, std::erase(after_.former_topics, view.name) > 0});
    if (!old || !changed.empty())
      migration_.actions.push_back(
          fmt::format("view {} is computed, and what differs from its topic is sent", view.name));
    for (const std::string& name : changed) {
      if (name != "envelope" && name != "encoding" && name != "key schema") continue;
      migration_.refusals.push_back(
          fmt::format("the {} of view {} has changed, which the records in its topic cannot; give it another topic",
                      name, view.name));
      break;
    }
  }

  const Manifest& saved_;
  PipelineSummary before_;
  PipelineSummary after_;
  const InputPlan& inputs_;
  Migration migration_;
  std::vector<SourceState> sources_;
  std::set<std::uint32_t> renamed_;                // By their old numbers.
  std::map<std::string, std::string> read_again_;  // The cause, by table.
  std::set<std::uint32_t> altered_;                // Tables that a database will send again by itself.
};

}  // namespace

Migration plan_migration(const Manifest& saved, PipelineSummary summary, const InputPlan& inputs) {
  return Migrator(saved, std::move(summary), inputs).plan();
}

// That format has neither a feed's rows, nor the hidden fields that a row's parts were made of. It does not say what
// its sources have fed or left out.
Migration plan_conversion(const Manifest& saved, PipelineSummary summary) {
  Migration conversion{.manifest = saved};
  std::set<std::string> tables;
  for (std::uint32_t number = 0; number < summary.tables.size(); ++number) {
    PipelineSummary::Table& table = summary.tables[number];
    table.has_rows = table.has_rows && !table.is_feed && (table.keeps_original || table.needed.empty());
    tables.insert(table.name);
    for (const std::string& holder : table.holders)
      conversion.manifest.timeline.sources.at(find_named(summary.sources, holder).value_or(0))
          .fed_tables.insert(number);
  }
  for (std::size_t source = 0; source < summary.sources.size(); ++source) {
    if (!summary.sources[source].settings.contains("table"))
      conversion.manifest.timeline.sources.at(source).ignored_tables = {kAnyTable};
  }
  conversion.moves = move_by_name(summary, summary, tables);
  conversion.manifest.summary = encode_summary(summary);
  conversion.manifest.timeline.restored = Timeline::Restored::kConverted;
  return conversion;
}

StateMoves move_by_name(const PipelineSummary& before, const PipelineSummary& after,
                        const std::set<std::string>& kept_tables) {
  StateMoves moves;
  for (const PipelineSummary::Source& source : before.sources)
    moves.sources.push_back(find_named(after.sources, source.name));
  for (const PipelineSummary::View& view : before.views) moves.views.push_back(find_named(after.views, view.name));
  for (const PipelineSummary::Table& table : before.tables) {
    StateMoves::Table& move = moves.tables.emplace_back(StateMoves::Table{
        .number = kept_tables.contains(table.name) ? find_named(after.tables, table.name) : std::nullopt,
        .way = table.has_rows ? StateMoves::Way::kReshaped : StateMoves::Way::kWhole,
        .holders = std::vector<StateMoves::Number>(table.holders.size()),
        .keeps_original = table.keeps_original,
        .is_feed = table.is_feed,
        .view_of_feed = table.is_feed ? find_named(after.views, table.topics.at(0)) : std::nullopt});
    if (!move.number) continue;
    const std::vector<std::string>& holders = after.tables[*move.number].holders;
    for (std::uint32_t bit = 0; bit < holders.size(); ++bit) {
      if (const auto old = std::ranges::find(table.holders, holders[bit]); old != table.holders.end())
        move.holders[old - table.holders.begin()] = bit;
    }
  }
  return moves;
}

}  // namespace keyfold
