#include "io/postgres/postgres_source.h"

#include <fmt/core.h>

#include <algorithm>

#include "engine/core/wire.h"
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
    context.progress.has_slot = true;
  }

  [[nodiscard]] bool is_live() const override { return true; }

  // The last session stays open, to acknowledge the last checkpoint.
  void read(Intake& intake) override {
    if (context_.keeps_position) reserve_slot(intake);
    PgChunkWriter& out = out_.emplace(chunks_, intake);
    Stopwatch since_connected;
    for (int failures = 0; !intake.stop_signal().is_raised(); ++failures) {
      const Stopwatch attempt;
      try {
        session_.emplace(database_, context_, cursor_, out, intake).run();
        return;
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
    ByteBuffer out;
    put_bytes(out, database_.identity);
    put_bytes(out, database_.settings.slot);
    put_number(out, chunks_.applied);
    for (const auto& [table, shape] : cursor_.applied_shapes) {
      put_number(out, table);
      put_digest(out, shape);
    }
    return {std::string(out.view()),
            fmt::format("slot {}, {}", database_.settings.slot,
                        chunks_.applied == 0 ? "before the snapshot" : "LSN " + format_lsn(chunks_.applied))};
  }

  void note_committed() override {
    cursor_.acknowledged = chunks_.applied;
    is_reservation_committed_ = has_reserved_slot_;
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
    WireReader in(position);
    const std::string_view identity = in.bytes();
    const std::string_view slot = in.bytes();
    if (identity != database_.identity || slot != database_.settings.slot) {
      throw RefusedState(fmt::format("the state is of slot {} in {}, not of slot {} in {}", slot, identity,
                                     database_.settings.slot, database_.identity),
                         "Check the source's settings and --name");
    }
    cursor_.acknowledged = cursor_.reached = chunks_.applied = in.number();
    while (!in.empty()) {
      const auto table = static_cast<std::uint32_t>(in.number());
      cursor_.shapes[table] = cursor_.applied_shapes[table] = in.digest();
      if (std::ranges::none_of(database_.tables,
                               [table](const PgTable& found) { return found.relation.table == table; })) {
        throw RefusedState(
            fmt::format("table '{}' is gone from source {}", context_.tables.at(table).name, database_.source_name));
      }
    }
    is_reservation_committed_ = has_reserved_slot_ = true;
    const StopSignal never;
    PgConnection connection(database_.settings.address, PgConnection::Kind::kSql, never);
    if (cursor_.reached != 0) require_slot(connection, database_.settings.slot, cursor_.reached);
  }

 private:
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
