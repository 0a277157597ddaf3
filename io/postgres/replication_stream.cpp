#include "io/postgres/replication_stream.h"

#include <fmt/core.h>

#include "io/postgres/pgoutput.h"

namespace keyfold {

PgReplicationStream::PgReplicationStream(PgConnection connection, const std::string& slot,
                                         const std::string& publication, Lsn start,
                                         const std::atomic<Lsn>& acknowledged)
    : connection_(std::move(connection)), acknowledged_(acknowledged) {
  connection_.query(fmt::format("START_REPLICATION SLOT {} LOGICAL {} (proto_version '1', publication_names {})",
                                pg_identifier(slot), format_lsn(start), pg_literal(pg_identifier(publication))));
  answering_ = std::thread([this] {
    do {
      done_.sleep(std::chrono::milliseconds(500));
    } while (answer() && !done_.is_raised());
  });
}

PgReplicationStream::~PgReplicationStream() {
  done_.raise();
  answering_.join();
  if (answer()) connection_.end_copy();
}

std::optional<PgReplicationStream::Message> PgReplicationStream::try_next() {
  const std::lock_guard lock(mutex_);
  const std::optional<std::string_view> data = connection_.try_copy_data();
  if (connection_.has_copy_ended()) throw PgError("PostgreSQL ended the replication stream");
  if (!data) return std::nullopt;
  PgReader in(*data);
  if (in.byte() == 'k') return Message{{}, in.number<Lsn>()};
  in.bytes(24);  // Two positions and a time.
  return Message{in.rest()};
}

bool PgReplicationStream::answer() {
  const Lsn lsn = acknowledged_;
  std::string status = "r";
  for (const Lsn written_flushed_applied : {lsn, lsn, lsn}) append_big_endian(status, written_flushed_applied);
  append_big_endian(
      status, (std::chrono::system_clock::now().time_since_epoch() - kPostgresEpoch) / std::chrono::microseconds(1));
  status += '\1';  // Asks for a keep-alive, which tells how far the server is.
  const std::lock_guard lock(mutex_);
  try {
    connection_.send_copy_data(status);
    return true;
  } catch (const PgError&) {
    return false;
  }
}

}  // namespace keyfold
