#include "io/postgres/watcher.h"

#include "io/postgres/slot.h"

namespace keyfold {

PgWatcher::PgWatcher(const PgDatabase& database, const SourceContext& context, std::string slot)
    : database_(database), context_(context), slot_(std::move(slot)), thread_([this] { watch(); }) {}

PgWatcher::~PgWatcher() {
  done_.raise();
  thread_.join();
}

void PgWatcher::watch() {
  constexpr std::chrono::seconds kInterval{2};
  std::optional<PgConnection> connection;
  for (done_.sleep(kInterval); !done_.is_raised(); done_.sleep(kInterval)) {
    try {
      if (!connection) connection.emplace(database_.settings.address, PgConnection::Kind::kSql, done_);
      look(*connection);
    } catch (const std::exception&) {
      connection.reset();
      alarm_ = true;  // The reader then meets the cause itself.
    }
  }
}

void PgWatcher::look(PgConnection& connection) {
  if (const std::optional<PgSlot> slot = find_slot(connection, slot_); slot && slot->confirmed != 0 && !slot->is_lost) {
    const Lsn end = end_of_log(connection);
    context_.progress.slot_lag_bytes = end - std::min(end, slot->confirmed);
    context_.progress.slot_kept_bytes = end - std::min(end, slot->oldest_kept);
  }
  decltype(seen_) seen;
  for (const PgTable& table : database_.read_tables(connection, context_.tables))
    seen.emplace_back(table.shape, table.warnings);
  if (std::exchange(seen_, seen) != seen) alarm_ = true;
}

}  // namespace keyfold
