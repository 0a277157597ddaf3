#include "io/postgres/session.h"

#include <fmt/core.h>

#include <algorithm>

#include "io/errors.h"
#include "io/log.h"
#include "io/postgres/publication.h"
#include "io/postgres/type_catalog.h"
#include "io/rows/named_fields.h"

namespace keyfold {
namespace {

constexpr std::chrono::milliseconds kIdleInterval{1000};

}  // namespace

void require_slot(PgConnection& connection, const std::string& name, Lsn lsn) {
  const std::optional<PgSlot> slot = find_slot(connection, name);
  if (!slot)
    throw RefusedState(
        fmt::format("the state is without its replication slot {}, so changes may have been missed", name));
  if (slot->is_lost)
    throw RefusedState(
        fmt::format("the server has discarded changes that slot {} had not sent (see max_slot_wal_keep_size)", name));
  if (slot->confirmed > lsn) {
    throw RefusedState(
        fmt::format("slot {} is at {}, past the state's {}: it was recreated, or something else has read it", name,
                    format_lsn(slot->confirmed), format_lsn(lsn)));
  }
  if (end_of_log(connection) < lsn)
    throw RefusedState(fmt::format("the server's log ends before the state's {}: it was restored or has failed over",
                                   format_lsn(lsn)));
}

void require_named_columns(const PgTable& table, const TableSpec& spec, const PgShapes& shapes) {
  const auto known = shapes.find(table.relation.table);
  if (known == shapes.end()) return;
  for (const NamedField& field : named_fields(spec)) {
    const std::string& name = field.path.first_name();
    if (table.find_column(name) != nullptr || std::ranges::count(known->second.named_columns, name) == 0) continue;
    throw std::runtime_error(fmt::format(
        "column '{}' of {} has been renamed or dropped, but {} names it. Change it back, or correct the pipeline and "
        "run with --migrate, which reads the table again and sends the documents that differ",
        name, table.relation.sql_name, field.setting));
  }
}

PgSession::PgSession(const PgDatabase& database, const SourceContext& context, PgCursor& cursor, PgChunkWriter& out,
                     Intake& intake)
    : database_(database),
      context_(context),
      cursor_(cursor),
      out_(out),
      intake_(intake),
      stop_(intake.stop_signal()),
      slot_(context.keeps_position ? database.settings.slot : temporary_slot_name()),
      sql_(database.settings.address, PgConnection::Kind::kSql, stop_),
      router_(
          context, out, cursor.reached,
          [this](std::uint32_t oid) {
            std::string shape;
            return look_up_type(sql_, oid, shape);
          },
          [this](const PgRelation& relation) { check_columns(relation); }),
      watcher_(database, context, slot_) {}

void PgSession::run() {
  if (!context_.keeps_position) cursor_.acknowledged = cursor_.reached = 0;  // A temporary slot ends with its session.
  if (!context_.keeps_position && context_.ends_when_caught_up) {
    PgSnapshot snapshot(database_, context_.tables, {}, stop_);
    apply(snapshot, 0);
    return;
  }
  start_stream();
  context_.progress.is_connected = true;
  catch_up();
  intake_.report_caught_up();
  while (!context_.ends_when_caught_up && !stop_.is_raised()) {
    stream_once();
    if (watcher_.take_alarm()) catch_up();
  }
  flush();
}

void PgSession::start_stream() {
  PgConnection replication(database_.settings.address, PgConnection::Kind::kReplication, stop_);
  if (const std::string identity = identify_database(replication);
      identity != database_.identity && context_.keeps_position) {
    throw RefusedState(fmt::format("the server now has {}, not {}", identity, database_.identity));
  }
  const std::vector<PgTable> tables = database_.read_tables(sql_, context_.tables);
  check_tables(tables);
  router_.set_tables(tables);
  const std::optional<PgSlot> slot = find_idle_slot();
  if (cursor_.reached != 0) {
    require_slot(sql_, slot_, cursor_.reached);
    if (slot) check_history(slot->confirmed);
  }
  publish(tables);
  if (cursor_.reached == 0 && slot && !slot->is_lost) {
    auto [snapshot, lsn] = borrow_snapshot();
    apply(snapshot, lsn);
  } else if (cursor_.reached == 0) {
    if (slot) drop_slot(sql_, slot_);
    if (context_.keeps_position) note_created_slot(sql_, database_.settings.publication, slot_);
    const PgExportedSnapshot exported = create_slot(replication, slot_, !context_.keeps_position);
    PgSnapshot snapshot(database_, context_.tables, exported.name, stop_);
    apply(snapshot, exported.lsn);
  }
  stream_ = std::make_unique<PgReplicationStream>(std::move(replication), slot_, database_.settings.publication,
                                                  cursor_.reached, cursor_.acknowledged);
}

// Before the stream begins, whose first acknowledgement would move a restored slot up to our position.
void PgSession::check_history(Lsn confirmed) {
  if (std::exchange(cursor_.trusts_history, false)) return;
  const PgHistory history = compare_history(sql_, database_.settings, confirmed, cursor_.reached, out_.witness());
  if (history == PgHistory::kDifferent) {
    throw RefusedState(
        fmt::format("the server's log before {} is not the one that was read: it was restored or has failed over",
                    format_lsn(cursor_.reached)));
  }
  if (history == PgHistory::kSame) return;
  log(LogLevel::kInfo,
      fmt::format(
          "slot {} is behind the last snapshot, so the server may have been restored; its tables will be read again",
          slot_));
  for (auto& [table, shape] : cursor_.shapes) shape.layout = {};
  commit_shapes();
  // Until that is committed, the slot's place is the only sign of the doubt.
  cursor_.acknowledged = confirmed;
}

void PgSession::check_tables(const std::vector<PgTable>& tables) {
  for (const PgTable& table : tables) {
    require_named_columns(table, context_.tables[table.relation.table], cursor_.shapes);
    if (const std::string conflict = database_.explain_query_conflict(table.relation); !conflict.empty()) {
      throw std::runtime_error(conflict +
                               ". Change it back, or check that the query still fits and run with --migrate, "
                               "which reads the table again and sends the documents that differ");
    }
    for (const std::string& warning : table.warnings) {
      if (cursor_.warnings.insert(warning).second) log(LogLevel::kWarning, warning);
    }
  }
  if (plan_matching(database_.equalities, tables).rules != database_.match_rules) {
    throw std::runtime_error(
        fmt::format("a joined column of source {} now has a type that is compared differently. "
                    "Start keyfold again, and it reads the tables again",
                    database_.source_name));
  }
}

void PgSession::check_columns(const PgRelation& relation) {
  const auto require = [&relation](const std::string& name) {
    if (std::ranges::count(relation.columns, name, &PgColumn::name) == 0)
      throw PgUnusableChange(fmt::format("a change to {} lacks the column '{}'", relation.sql_name, name));
  };
  for (const PgTable& table : database_.tables) {
    if (table.relation.table == relation.table) std::ranges::for_each(table.key_columns, require);
  }
  if (const auto known = cursor_.shapes.find(relation.table); known != cursor_.shapes.end()) {
    for (const std::string& name : known->second.named_columns) {
      // A dropped column that has another name now would be sent.
      const PgTable* table = database_.find_table(relation.table);
      const bool may_lack_it = relation.find_column(name) == nullptr && table != nullptr &&
                               !context_.tables[relation.table].stores(name) &&
                               is_left_out(sql_, database_.settings.publication, *table, name);
      if (!may_lack_it) require(name);
    }
  }
  if (const std::string conflict = database_.explain_query_conflict(relation); !conflict.empty())
    throw PgUnusableChange(conflict);
}

void PgSession::publish(const std::vector<PgTable>& tables) {
  const std::string statements = plan_publication(sql_, database_.settings.publication, tables);
  if (!statements.empty()) sql_.query(statements);
}

// The server process of a run that was killed may take a moment to notice.
std::optional<PgSlot> PgSession::find_idle_slot() {
  for (const Stopwatch watch;; stop_.sleep(std::chrono::milliseconds(50))) {
    std::optional<PgSlot> slot = find_slot(sql_, slot_);
    if (!slot || slot->reader.empty()) return slot;
    if (watch.elapsed() > std::chrono::seconds(2))
      throw PgError(fmt::format("slot {} is in use by server process {}", slot_, slot->reader));
  }
}

std::pair<PgSnapshot, Lsn> PgSession::borrow_snapshot() {
  PgConnection replication(database_.settings.address, PgConnection::Kind::kReplication, stop_);
  const PgExportedSnapshot exported = create_slot(replication, temporary_slot_name(), true);
  return {PgSnapshot(database_, context_.tables, exported.name, stop_), exported.lsn};
}

void PgSession::apply(PgSnapshot& snapshot, Lsn lsn) {
  check_tables(snapshot.tables());
  PgShapes shapes;
  for (const PgTable& table : snapshot.tables()) {
    shapes[table.relation.table] = table.shape;
    if (cursor_.reached != 0 && !has_changed(table)) continue;
    if (cursor_.reached != 0) note_reading(table);
    snapshot.begin_copy(table, out_);
    while (!snapshot.copy_some(out_, context_.chunk_bytes, std::chrono::seconds(1))) {
    }
  }
  if (cursor_.reached == 0) out_.set_witness({lsn});
  cursor_.reached = std::max(cursor_.reached, lsn);
  cursor_.shapes = shapes;
  commit_shapes();
  router_.set_tables(snapshot.tables());
}

// The stream is at the snapshot's moment.
void PgSession::load(PgSnapshot& snapshot) {
  check_tables(snapshot.tables());
  router_.set_tables(snapshot.tables());
  std::set<std::uint32_t> loaded;
  for (const PgTable& table : snapshot.tables()) {
    if (!has_changed(table)) continue;
    note_reading(table);
    loaded.insert(table.relation.table);
    intake_.begin_loading(table.relation.table);
    // Whatever happens to the table next, a load that is cut short begins again.
    (cursor_.shapes[table.relation.table] = table.shape).layout = {};
  }
  commit_shapes();
  PgDeferredChanges deferred(loaded, intake_);
  router_.defer_to(&deferred);
  for (const PgTable& table : snapshot.tables()) {
    if (!loaded.contains(table.relation.table)) continue;
    snapshot.begin_copy(table, out_);
    for (bool is_copied = false; !is_copied; stream_briefly()) {
      is_copied = snapshot.copy_some(out_, context_.chunk_bytes, std::chrono::milliseconds(10));
      out_.commit(cursor_.reached);
    }
  }
  router_.defer_to(nullptr);
  deferred.pass_to(out_, cursor_.reached);
  for (const PgTable& table : snapshot.tables()) cursor_.shapes[table.relation.table] = table.shape;
  commit_shapes();
}

void PgSession::note_reading(const PgTable& table) const {
  log(LogLevel::kInfo, cursor_.shapes.contains(table.relation.table)
                           ? fmt::format("table {} has been altered; reading it again", table.relation.sql_name)
                           : fmt::format("reading table {}", table.relation.sql_name));
}

void PgSession::commit_shapes() {
  out_.commit_and_flush(cursor_.reached,
                        [&applied = cursor_.applied_shapes, shapes = cursor_.shapes] { applied = shapes; });
}

// The backlog comes first, so that no snapshot is held open while it is read.
void PgSession::catch_up() {
  stream_until(end_of_log(sql_));
  const std::vector<PgTable> tables = database_.read_tables(sql_, context_.tables);
  check_tables(tables);
  if (std::ranges::any_of(tables, [this](const PgTable& table) { return has_changed(table); })) {
    publish(tables);
    auto [snapshot, lsn] = borrow_snapshot();
    stream_until(lsn);
    // A table follows only one source's reset at a time.
    const auto is_shared = [this](const PgTable& table) {
      return has_changed(table) && context_.tables[table.relation.table].has_several_sources;
    };
    std::ranges::any_of(snapshot.tables(), is_shared) ? apply(snapshot, lsn) : load(snapshot);
  }
  // An earlier session or run may have begun it.
  for (const PgTable& table : tables) intake_.end_loading(table.relation.table);
}

bool PgSession::has_changed(const PgTable& table) const {
  const auto known = cursor_.shapes.find(table.relation.table);
  return known == cursor_.shapes.end() || known->second != table.shape;
}

// A later transaction shows by its first message, before any of its changes.
void PgSession::stream_until(Lsn lsn) {
  while (cursor_.reached < lsn || !router_.is_between_steps()) {
    if (stop_.is_raised()) throw PgError("stopped");
    stream_once();
  }
  flush();
}

void PgSession::stream_briefly() {
  constexpr std::chrono::milliseconds kTurn{20};
  for (const Stopwatch watch; !router_.is_between_steps() || (watch.elapsed() < kTurn && take_message());) {
    if (stop_.is_raised()) throw PgError("stopped");
    if (!router_.is_between_steps()) stream_once();
  }
  flush();
}

void PgSession::stream_once() {
  // The server sends each message by itself. Reading them as they come would make chunks of one row.
  constexpr std::chrono::milliseconds kLinger{1};
  if (take_message()) return;
  if (!out_.has_unsent_rows()) {
    stream_->wait(kIdleInterval);
  } else {
    const bool is_busy = since_flush_.elapsed() < kLinger;
    flush();
    if (is_busy) stop_.sleep(kLinger);
  }
}

bool PgSession::take_message() {
  const std::optional<PgReplicationStream::Message> message = stream_->try_next();
  if (message && !message->pgoutput.empty()) {
    router_.take(message->pgoutput);
    return true;
  }
  if (router_.is_between_steps()) context_.progress.unread_since_ms = 0;
  if (!message) return false;
  router_.note_progress(message->sent_until);
  // The slot must move on while our tables are idle, but each move costs a checkpoint.
  if (since_flush_.elapsed() >= kIdleInterval) flush();
  return true;
}

void PgSession::flush() {
  if (router_.is_between_steps() && std::exchange(flushed_, cursor_.reached) != cursor_.reached)
    out_.commit(cursor_.reached);
  out_.flush();
  if (!context_.keeps_position) cursor_.acknowledged = cursor_.reached;
  since_flush_ = {};
}

}  // namespace keyfold
