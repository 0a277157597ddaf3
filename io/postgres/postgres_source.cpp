#include "io/postgres/postgres_source.h"

#include <fmt/core.h>

#include <algorithm>

#include "io/errors.h"
#include "io/log.h"
#include "io/postgres/session.h"
#include "io/sources/back_off.h"
#include "io/sources/ready_chunk.h"

namespace keyfold {
namespace {

class PostgresSource final : public Source {
 public:
  PostgresSource(PgDatabase database, bool rebuilds, const SourceContext& context)
      : database_(std::move(database)),
        rebuilds_(rebuilds),
        context_(context),
        chunks_(context, database_.source_name) {
    context.progress.is_total_known = context.progress.is_connected = false;
    context.progress.has_slot = context.progress.has_times = true;
    for (const PgTable& table : database_.tables) cursor_.warnings.insert(table.warnings.begin(), table.warnings.end());
  }

  [[nodiscard]] bool is_live() const override { return true; }

  // The last session stays open, to acknowledge the last checkpoint.
  void read(Intake& intake) override {
    if (context_.keeps_position) reserve_slot(intake);
    if (context_.takes_over) end_other_reader(intake);
    PgChunkWriter& out = out_.emplace(chunks_, intake);
    Stopwatch since_connected;
    for (int failures = 0; !intake.stop_signal().is_raised(); ++failures) {
      const Stopwatch attempt;
      try {
        session_.emplace(database_, context_, cursor_, out, intake).run();
        return;
      } catch (const PgUnusableChange& change) {
        // The next session stops if the column is still gone.
        log(LogLevel::kWarning, fmt::format("{}; going on needs a new snapshot", change.what()));
        out.roll_back();
        session_.reset();
        cursor_.reached = 0;
      } catch (const PgError& error) {
        out.roll_back();
        if (intake.stop_signal().is_raised()) return;
        session_.reset();
        // One that connects only to fail again is no reason to hurry.
        if (context_.progress.is_connected.exchange(false) &&
            (failures == 0 || attempt.elapsed() > std::chrono::seconds(2))) {
          failures = 0;
          since_connected = {};
        }
        // The backlog cannot be decoded if the publication was missing when it was written.
        const bool needs_snapshot = error.has_state("42704") && std::exchange(cursor_.reached, 0) != 0;
        const bool is_out_of_patience =
            context_.ends_when_caught_up && failures > 2 && since_connected.elapsed() > 3 * kConnectPatience;
        if (!(error.is_transient() || needs_snapshot) || is_out_of_patience) throw;
        const std::chrono::milliseconds delay =
            back_off(std::chrono::milliseconds(100), failures, std::chrono::seconds(5));
        log(LogLevel::kWarning, fmt::format("{}; reconnecting in {} ms", error.what(), delay.count()));
        intake.stop_signal().sleep(delay);
        ++context_.progress.reconnects;
      }
    }
  }

  [[nodiscard]] Position position() const override {
    if (!has_reserved_slot_) return {};
    return {encode_pg_position({database_.identity, database_.settings.slot, database_.settings.publication,
                                chunks_.applied, chunks_.applied_witness, cursor_.applied_shapes}),
            fmt::format("slot {}, {}", database_.settings.slot,
                        chunks_.applied == 0 ? "before the snapshot" : "LSN " + format_lsn(chunks_.applied))};
  }

  void note_committed(std::string_view position) override {
    if (position.empty()) return;
    cursor_.acknowledged = decode_pg_position(position).lsn;
    is_reservation_committed_ = true;
  }

  void start_afresh() override {
    if (!context_.keeps_position || rebuilds_) return;
    const StopSignal never;
    PgConnection connection(database_.settings.address, PgConnection::Kind::kSql, never);
    if (!find_slot(connection, database_.settings.slot)) return;
    throw RefusedState(fmt::format("the replication slot {} exists without its state", database_.settings.slot),
                       "Restore the state folder, give the source another 'slot'");
  }

  void resume(std::string_view position) override {
    if (position.empty()) {
      start_afresh();
      return;
    }
    PgPosition saved = decode_pg_position(position);
    if (saved.identity != database_.identity || saved.slot != database_.settings.slot) {
      throw RefusedState(fmt::format("the state is of slot {} in {}, not of slot {} in {}", saved.slot, saved.identity,
                                     database_.settings.slot, database_.identity),
                         "Check the source's settings and --name");
    }
    bool has_stale_matches = false;
    for (auto& [number, shape] : saved.shapes) {
      const PgTable& table = find_table(number);
      require_named_columns(table, context_.tables[number], saved.shapes);
      has_stale_matches = has_stale_matches || shape.matching != table.shape.matching;
      if (!saved.is_first_layout) continue;
      shape.publishing = table.shape.publishing;
      shape.named_columns = table.shape.named_columns;
    }
    cursor_.acknowledged = cursor_.reached = chunks_.applied = saved.lsn;
    cursor_.shapes = cursor_.applied_shapes = saved.shapes;
    cursor_.trusts_history = saved.is_first_layout && !has_stale_matches;
    // Another publication may send other transactions.
    chunks_.applied_witness =
        saved.publication == database_.settings.publication ? saved.witness : PgWitness{saved.lsn};
    is_reservation_committed_ = has_reserved_slot_ = true;
    const StopSignal never;
    PgConnection connection(database_.settings.address, PgConnection::Kind::kSql, never);
    if (cursor_.reached != 0) require_slot(connection, database_.settings.slot, cursor_.reached);
    if (!has_stale_matches) return;
    // No change may come first, since its match values would not meet those of the stored rows.
    log(LogLevel::kInfo, fmt::format("a join of source {} compares its columns in a new way; reading the tables again",
                                     database_.source_name));
    cursor_.reached = 0;
  }

 private:
  [[nodiscard]] const PgTable& find_table(std::uint32_t number) const {
    if (const PgTable* table = database_.find_table(number)) return *table;
    throw RefusedState(
        fmt::format("table '{}' is gone from source {}", context_.tables.at(number).name, database_.source_name));
  }

  // One that is paused or cut off would keep the slot until wal_sender_timeout.
  void end_other_reader(const Intake& intake) const try {
    PgConnection(database_.settings.address, PgConnection::Kind::kSql, intake.stop_signal())
        .query("SELECT pg_terminate_backend(active_pid) FROM pg_replication_slots WHERE slot_name = $1",
               {database_.settings.slot});
  } catch (const PgError&) {
    return;  // The session waits for it, or says what is wrong.
  }

  // The state names the slot before the slot exists, so that no crash leaves a slot without its state.
  void reserve_slot(Intake& intake) {
    if (is_reservation_committed_) return;
    submit_mark(intake, [this] { has_reserved_slot_ = true; });
    intake.request_checkpoint();
    while (!is_reservation_committed_ && !intake.stop_signal().is_raised())
      intake.stop_signal().sleep(std::chrono::milliseconds(2));
  }

  const PgDatabase database_;
  const bool rebuilds_;
  const SourceContext context_;
  PgChunkContext chunks_;
  PgCursor cursor_;
  bool has_reserved_slot_ = false;  // Changed only through OnApplied.
  std::atomic<bool> is_reservation_committed_{false};
  std::optional<PgChunkWriter> out_;
  std::optional<PgSession> session_;
};

}  // namespace

std::unique_ptr<Source> make_postgres_source(PgDatabase database, bool rebuilds, const SourceContext& context) {
  return std::make_unique<PostgresSource>(std::move(database), rebuilds, context);
}

}  // namespace keyfold
