#include "io/postgres/connection.h"

#include <fmt/core.h>
#include <libpq-fe.h>
#include <poll.h>

#include <algorithm>

#include "engine/core/stop_signal.h"
#include "engine/core/stopwatch.h"
#include "io/log.h"

namespace keyfold {
namespace {

// With row_security off, a policy that would hide rows is an error. Servers skip the names that they lack.
constexpr const char* kSessionSettings = R"(
  SELECT pg_catalog.set_config(name, wanted, false) FROM pg_catalog.pg_settings JOIN (VALUES
    ('search_path', ''), ('standard_conforming_strings', 'on'), ('row_security', 'off'), ('jit', 'off'),
    ('DateStyle', 'ISO'), ('TimeZone', 'UTC'), ('IntervalStyle', 'postgres'), ('extra_float_digits', '3'),
    ('bytea_output', 'hex'), ('statement_timeout', '0'), ('lock_timeout', '0'), ('transaction_timeout', '0'),
    ('idle_in_transaction_session_timeout', '0'), ('idle_session_timeout', '0'),
    ('default_transaction_isolation', 'read committed')) AS settings(name, wanted) USING (name))";

std::string one_line(const char* message) {
  std::string line;
  for (const char byte : std::string_view(message == nullptr ? "" : message)) {
    const bool is_space = byte == '\n' || byte == '\t' || byte == ' ';
    if (!is_space || (!line.empty() && line.back() != ' ')) line += is_space ? ' ' : byte;
  }
  if (line.ends_with(' ')) line.pop_back();
  return line;
}

std::string doubling(std::string_view text, char quote) {
  std::string quoted(1, quote);
  for (const char byte : text) quoted.append(byte == quote ? 2 : 1, byte);
  return quoted + quote;
}

void on_notice(void* /*context*/, const PGresult* notice) {
  if (one_line(PQresultErrorField(notice, PG_DIAG_SEVERITY_NONLOCALIZED)) != "WARNING") return;
  log(LogLevel::kWarning, "PostgreSQL: " + one_line(PQresultErrorField(notice, PG_DIAG_MESSAGE_PRIMARY)));
}

}  // namespace

PgError::PgError(const std::string& message, std::string_view sqlstate) : std::runtime_error(message) {
  sqlstate.copy(state.data(), state.size() - 1);
}

// Connection trouble, a conflict, a shutdown or cancellation, too many connections or slots, a slot in use.
bool PgError::is_transient() const {
  const std::string_view code = state.data();
  return code.empty() || code.starts_with("08") || code.starts_with("40") || code.starts_with("57") ||
         code == "53300" || code == "53400" || code == "55006";
}

std::string pg_identifier(std::string_view name) { return doubling(name, '"'); }

std::string pg_literal(std::string_view text) { return doubling(text, '\''); }

void PgConnection::Release::operator()(pg_conn* connection) const { PQfinish(connection); }
void PgConnection::Release::operator()(pg_result* result) const { PQclear(result); }
void PgConnection::Release::operator()(char* buffer) const { PQfreemem(buffer); }

PgConnection::PgConnection(const PgAddress& address, Kind kind, const StopSignal& stop)
    : shown_(address.shown), stop_(stop) {
  // The user's string overrides what comes before it, and is overridden by what follows.
  const std::array<const char*, 10> names{
      "fallback_application_name", "connect_timeout", "keepalives_idle", "keepalives_interval", "keepalives_count",
      "tcp_user_timeout",          "dbname",          "client_encoding", "replication"};
  const std::array<const char*, 10> values{"keyfold",
                                           "10",
                                           "30",
                                           "10",
                                           "3",
                                           "60000",
                                           address.text.c_str(),
                                           "UTF8",
                                           kind == Kind::kReplication ? "database" : "false"};
  connection_.reset(PQconnectdbParams(names.data(), values.data(), 1));
  if (PQstatus(connection_.get()) != CONNECTION_OK) fail();
  socket_ = PQsocket(connection_.get());
  PQsetNoticeReceiver(connection_.get(), on_notice, nullptr);
  query(kSessionSettings);
}

std::vector<PgRow> PgConnection::query(const std::string& sql, const std::vector<std::string>& parameters) {
  std::vector<const char*> values(parameters.size());
  std::ranges::transform(parameters, values.begin(), &std::string::c_str);
  has_copy_ended_ = false;
  const int is_sent = values.empty()
                          ? PQsendQuery(connection_.get(), sql.c_str())
                          : PQsendQueryParams(connection_.get(), sql.c_str(), static_cast<int>(values.size()), nullptr,
                                              values.data(), nullptr, nullptr, 0);
  if (is_sent == 0) fail();
  return collect_results();
}

std::string PgConnection::value(const std::string& sql, const std::vector<std::string>& parameters) {
  const std::vector<PgRow> rows = query(sql, parameters);
  return rows.empty() ? "" : rows.front().front();
}

std::vector<PgRow> PgConnection::collect_results() {
  std::vector<PgRow> rows;
  std::unique_ptr<pg_result, Release> failure;  // The connection is usable again only after the last result.
  while (true) {
    while (PQisBusy(connection_.get()) != 0) {
      if (stop_.is_raised()) {
        // Otherwise a slot that is waiting to be created would still come to be.
        const std::unique_ptr<PGcancel, decltype(&PQfreeCancel)> cancel(PQgetCancel(connection_.get()), PQfreeCancel);
        std::array<char, 256> ignored{};
        PQcancel(cancel.get(), ignored.data(), ignored.size());
        throw PgError("stopped");
      }
      wait_for_input(std::chrono::seconds(1));
      if (PQconsumeInput(connection_.get()) == 0) fail(failure.get());
    }
    std::unique_ptr<pg_result, Release> result(PQgetResult(connection_.get()));
    if (!result && failure) fail(failure.get());
    if (!result) return rows;
    const ExecStatusType status = PQresultStatus(result.get());
    if (status == PGRES_COPY_OUT || status == PGRES_COPY_BOTH) return rows;
    if (status != PGRES_TUPLES_OK && status != PGRES_COMMAND_OK) {
      if (!failure) failure = std::move(result);
      continue;
    }
    for (int row = 0; row < PQntuples(result.get()); ++row) {
      rows.emplace_back();
      for (int column = 0; column < PQnfields(result.get()); ++column)
        rows.back().emplace_back(PQgetvalue(result.get(), row, column));
    }
  }
}

std::optional<std::string_view> PgConnection::try_copy_data() {
  char* buffer = nullptr;
  int size = PQgetCopyData(connection_.get(), &buffer, 1);
  if (size == 0) {
    if (PQconsumeInput(connection_.get()) == 0) fail();
    size = PQgetCopyData(connection_.get(), &buffer, 1);
  }
  copy_data_.reset(buffer);
  if (size > 0) return std::string_view(buffer, static_cast<std::size_t>(size));
  if (size < -1) fail();
  if (size == -1) {
    collect_results();
    has_copy_ended_ = true;
  }
  return std::nullopt;
}

void PgConnection::send_copy_data(std::string_view bytes) {
  if (PQputCopyData(connection_.get(), bytes.data(), static_cast<int>(bytes.size())) != 1 ||
      PQflush(connection_.get()) != 0)
    fail();
}

void PgConnection::end_copy() noexcept {
  if (PQputCopyEnd(connection_.get(), nullptr) != 1) return;
  for (const Stopwatch watch; watch.elapsed() < std::chrono::seconds(2);) {
    char* buffer = nullptr;
    const int size = PQgetCopyData(connection_.get(), &buffer, 1);
    copy_data_.reset(buffer);
    if (size > 0) continue;
    pollfd readable{socket_, POLLIN, 0};
    if (size < 0 || ::poll(&readable, 1, 100) < 0 || PQconsumeInput(connection_.get()) == 0) return;
  }
}

void PgConnection::wait_for_input(std::chrono::milliseconds timeout) const {
  std::ignore = stop_.wait_readable(socket_, timeout);
}

int PgConnection::server_version() const { return PQserverVersion(connection_.get()); }

void PgConnection::fail(const pg_result* result) const {
  const std::string state = one_line(PQresultErrorField(result, PG_DIAG_SQLSTATE));
  std::string message =
      one_line(state.empty() ? PQerrorMessage(connection_.get()) : PQresultErrorField(result, PG_DIAG_MESSAGE_PRIMARY));
  for (const char field : {PG_DIAG_MESSAGE_DETAIL, PG_DIAG_MESSAGE_HINT}) {
    if (const char* more = PQresultErrorField(result, field)) message += fmt::format(" ({})", one_line(more));
  }
  throw PgError(fmt::format("PostgreSQL at {}: {}", shown_, message), state);
}

}  // namespace keyfold
