#include "io/postgres/database.h"

#include <fmt/format.h>

#include <algorithm>

#include "engine/core/stop_signal.h"
#include "io/errors.h"
#include "io/log.h"
#include "io/postgres/publication.h"
#include "io/postgres/slot.h"

namespace keyfold {
namespace {

void check_server(PgConnection& connection) {
  if (connection.server_version() < 130'000) throw std::runtime_error("the server must be PostgreSQL 13 or later");
  if (const std::string level = connection.value("SHOW wal_level"); level != "logical") {
    throw std::runtime_error(fmt::format(
        "wal_level is '{}'. Run: ALTER SYSTEM SET wal_level = logical; and then restart the server", level));
  }
}

// Only a warning, since some runs need no slot.
void check_free_slots(PgConnection& connection, const std::string& slot) {
  const std::string free_count = connection.value(
      "SELECT current_setting('max_replication_slots')::int - count(*) FROM pg_replication_slots WHERE slot_name <> $1",
      {slot});
  if (std::stoi(free_count) >= 2) return;
  log(LogLevel::kWarning, fmt::format("PostgreSQL has room for {} more replication slots; following takes one, and "
                                      "reading an altered table waits for a second. Raise max_replication_slots",
                                      free_count));
}

// By trying, since hosted servers grant the right in ways of their own.
std::string try_replication(PgConnection& connection, const PgAddress& address, const StopSignal& stop) {
  try {
    PgConnection replication(address, PgConnection::Kind::kReplication, stop);
    return identify_database(replication);
  } catch (const PgError& error) {
    const std::string user = connection.value(
        "SELECT quote_ident(rolname) FROM pg_roles WHERE rolname = session_user AND NOT (rolsuper OR rolreplication)");
    throw std::runtime_error(
        user.empty() ? error.what() : fmt::format("{0} may not replicate. Run: ALTER ROLE {0} REPLICATION", user));
  }
}

void take_primary_key(const PgTable& table, TableSpec& spec) {
  if (!spec.has_default_key()) return;
  if (spec.key.format == KeyFormat::kText && table.key_columns.size() > 1) {
    throw std::runtime_error(fmt::format(
        "table '{}' has key_format \"text\", but a primary key of several columns; use \"json\"", spec.name));
  }
  std::vector<FieldPath> fields;
  std::ranges::transform(table.key_columns, std::back_inserter(fields), FieldPath::of_name);
  if (spec.has_catalog_key && fields != spec.key.fields) {
    throw std::runtime_error(
        fmt::format("table '{}' has another primary key in another source; set its 'key'", spec.name));
  }
  spec.key = {std::move(fields), spec.key.format};
  spec.has_catalog_key = true;
}

void add_table(PgDatabase& database, PgConnection& connection, PgWantedTable wanted, std::vector<TableSpec>& specs) {
  TableSpec& spec = specs[wanted.table];
  std::optional<PgTable> table = find_pg_table(connection, spec, wanted.table, database.settings.publication);
  if (!table && wanted.is_required && spec.is_queried())
    throw UsageError(fmt::format("{}: {}", spec.mentioned_at, explain_missing_table(connection, spec)));
  if (!table && wanted.is_required) throw std::runtime_error(explain_missing_table(connection, spec));
  if (!table) return;
  if (std::ranges::count(database.tables, table->oid, &PgTable::oid) > 0) {
    throw std::runtime_error(fmt::format("table {} is declared twice; one declaration can serve any number of views",
                                         table->relation.sql_name));
  }
  take_primary_key(*table, spec);
  for (const std::string& warning : table->warnings) log(LogLevel::kWarning, warning);
  database.tables.push_back(std::move(*table));
}

}  // namespace

const PgTable* PgDatabase::find_table(std::uint32_t number) const {
  const auto found = std::ranges::find(tables, number, [](const PgTable& table) { return table.relation.table; });
  return found == tables.end() ? nullptr : &*found;
}

std::vector<PgTable> PgDatabase::read_tables(PgConnection& connection, const std::vector<TableSpec>& specs) const {
  std::vector<PgTable> current;
  for (const PgTable& known : tables) {
    const TableSpec& spec = specs[known.relation.table];
    std::optional<PgTable> table = find_pg_table(connection, spec, known.relation.table, settings.publication);
    if (!table) throw std::runtime_error(explain_missing_table(connection, spec));
    if (table->key_columns != known.key_columns)
      throw RefusedState(fmt::format("the primary key of {} has changed", known.relation.sql_name), "Change it back");
    current.push_back(std::move(*table));
  }
  return current;
}

PgDatabase inspect_database(std::string source_name, PostgresSettings settings,
                            const std::vector<PgWantedTable>& wanted, std::vector<TableSpec>& specs) {
  const StopSignal never;
  PgConnection connection(settings.address, PgConnection::Kind::kSql, never);
  PgDatabase database{std::move(source_name), std::move(settings)};
  std::string problems;
  const auto attempt = [&problems](const auto& check) {
    try {
      check();
    } catch (const PgError&) {
      throw;
    } catch (const UsageError&) {
      throw;
    } catch (const std::runtime_error& problem) {
      problems += fmt::format("\n  - {}", problem.what());
    }
  };
  attempt([&] { check_server(connection); });
  check_free_slots(connection, database.settings.slot);
  attempt([&] { database.identity = try_replication(connection, database.settings.address, never); });
  for (const PgWantedTable table : wanted) attempt([&] { add_table(database, connection, table, specs); });
  attempt([&] { std::ignore = plan_publication(connection, database.settings.publication, database.tables); });
  if (problems.empty() && database.tables.empty()) problems = " it has none of the pipeline's tables";
  if (problems.empty()) return database;
  throw std::runtime_error(fmt::format("source {} cannot follow PostgreSQL at {}:{}", database.source_name,
                                       database.settings.address.shown, problems));
}

void resolve_joins(PgDatabase& database, std::vector<JoinEquality> equalities, std::vector<TableSpec>& specs) {
  PgMatching matching = plan_matching(equalities, database.tables);
  for (const std::string& warning : matching.warnings) log(LogLevel::kWarning, warning);
  std::shared_ptr<const LowerCases> lower_cases;
  if (std::ranges::count(matching.rules, MatchForm::kCaseless, &PgMatching::Rule::form) > 0) {
    const StopSignal never;
    PgConnection connection(database.settings.address, PgConnection::Kind::kSql, never);
    lower_cases = read_lower_cases(connection);
  }
  for (const auto& [field, form] : matching.rules)
    specs[field.table].match_rules.push_back({field.path, form, lower_cases});
  for (PgTable& table : database.tables) table.shape.matching = describe_matching(specs[table.relation.table]);
  database.equalities = std::move(equalities);
  database.match_rules = std::move(matching.rules);
}

std::string identify_database(PgConnection& replication) {
  const PgRow system = replication.query("IDENTIFY_SYSTEM").at(0);
  return fmt::format("database {} of cluster {}", system.at(3), system.at(0));
}

void remove_own_objects(const PostgresSettings& settings, bool is_slot_name_ours) {
  const StopSignal never;
  PgConnection connection(settings.address, PgConnection::Kind::kSql, never);
  const auto& [address, slot, publication] = settings;
  if (const std::optional<PgSlot> found = find_slot(connection, slot); !found) {
    log(LogLevel::kInfo, fmt::format("there is no slot {}", slot));
  } else if (!found->reader.empty()) {
    throw std::runtime_error(
        fmt::format("slot {} is in use by server process {}; stop the pipeline first", slot, found->reader));
  } else if (is_slot_name_ours || has_noted_slot(connection, publication, slot)) {
    drop_slot(connection, slot);
    log(LogLevel::kInfo, fmt::format("dropped slot {}", slot));
  } else {
    log(LogLevel::kWarning, fmt::format("left slot {0}, which keyfold is not known to have created. It holds the "
                                        "server's log until you run: SELECT pg_drop_replication_slot('{0}')",
                                        slot));
  }
  const PublicationOwner owner = publication_owner(connection, publication);
  if (owner == PublicationOwner::kKeyfold) connection.query("DROP PUBLICATION " + pg_identifier(publication));
  constexpr std::array kOutcomes{"there is no publication {}", "dropped publication {}",
                                 "left publication {}, which keyfold did not create"};
  log(LogLevel::kInfo, fmt::format(fmt::runtime(kOutcomes[static_cast<std::size_t>(owner)]), publication));
}

}  // namespace keyfold
