// Follows a database for as long as its connections last. Owned by a source's reader.
//
// A snapshot is one step: a reset of the tables as they were at some LSN. It is applied when the
// stream has reached that LSN and has not passed it, so there is no gap and no overlap. The first
// one stands for all that came before. Later ones cover the tables whose shape has changed, since
// PostgreSQL does not replicate what ALTER TABLE does to existing rows.
//
// The stream does not wait for those. They are *loaded* in many steps among its transactions, while their views send
// nothing and their own changes are deferred.
#pragma once

#include <atomic>
#include <memory>
#include <optional>
#include <set>

#include "engine/core/stopwatch.h"
#include "io/postgres/change_router.h"
#include "io/postgres/position.h"
#include "io/postgres/replication_stream.h"
#include "io/postgres/slot.h"
#include "io/postgres/snapshot.h"
#include "io/postgres/watcher.h"

namespace keyfold {

// What outlasts a session.
struct PgCursor {
  Lsn reached = 0;  // Everything committed before this has been submitted. 0 asks for a first snapshot.
  PgShapes shapes;
  PgShapes applied_shapes;  // Changed only through OnApplied.
  std::atomic<Lsn> acknowledged{0};
  bool trusts_history = false;     // Once, for state from before there were witnesses.
  std::set<std::string> warnings;  // Those that have been logged.
};

// The next change lacks a column that the pipeline names, so only a first snapshot can get past it.
struct PgUnusableChange : std::runtime_error {
  using std::runtime_error::runtime_error;
};

// Throws std::runtime_error if a column that the pipeline names has gone since the table's last snapshot.
void require_named_columns(const PgTable& table, const TableSpec& spec, const PgShapes& shapes);

// Throws RefusedState unless the slot can send everything committed from `lsn` on.
void require_slot(PgConnection& connection, const std::string& name, Lsn lsn);

class PgSession {
 public:
  PgSession(const PgDatabase& database, const SourceContext& context, PgCursor& cursor, PgChunkWriter& out,
            Intake& intake);

  // Returns when the run is stopping, or ends on catching up. Throws PgError or PgUnusableChange.
  void run();

 private:
  void start_stream();
  void check_history(Lsn confirmed);
  void check_tables(const std::vector<PgTable>& tables);
  void check_columns(const PgRelation& relation);
  void publish(const std::vector<PgTable>& tables);
  [[nodiscard]] std::optional<PgSlot> find_idle_slot();
  // Through a slot that is dropped at once.
  [[nodiscard]] std::pair<PgSnapshot, Lsn> borrow_snapshot();
  void apply(PgSnapshot& snapshot, Lsn lsn);
  void load(PgSnapshot& snapshot);
  void note_reading(const PgTable& table) const;
  void commit_shapes();
  void stream_briefly();
  void catch_up();
  [[nodiscard]] bool has_changed(const PgTable& table) const;
  void stream_until(Lsn lsn);
  void stream_once();
  // False if nothing has come.
  bool take_message();
  void flush();

  const PgDatabase& database_;
  const SourceContext& context_;
  PgCursor& cursor_;
  PgChunkWriter& out_;
  Intake& intake_;
  const StopSignal& stop_;
  std::string slot_;
  PgConnection sql_;
  PgChangeRouter router_;
  PgWatcher watcher_;
  std::unique_ptr<PgReplicationStream> stream_;
  Stopwatch since_flush_;
  Lsn flushed_ = 0;
};

}  // namespace keyfold
