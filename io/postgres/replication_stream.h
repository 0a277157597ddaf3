// A slot's messages, and our answers to the server.
//
// Read by one thread. A thread of its own answers, so that the server does not give up on a reader
// that is waiting for the broker.
#pragma once

#include <atomic>
#include <mutex>
#include <thread>

#include "engine/core/stop_signal.h"
#include "io/postgres/connection.h"
#include "io/postgres/lsn.h"

namespace keyfold {

class PgReplicationStream {
 public:
  struct Message {
    std::string_view pgoutput;  // Empty for a keep-alive. Valid until the next one.
    Lsn sent_until = 0;         // In a keep-alive.
  };

  // Starts with what was committed from `start` on. The server may discard what precedes `acknowledged`.
  PgReplicationStream(PgConnection connection, const std::string& slot, const std::string& publication, Lsn start,
                      const std::atomic<Lsn>& acknowledged);
  // Sends the last acknowledgement.
  ~PgReplicationStream();

  [[nodiscard]] std::optional<Message> try_next();
  void wait(std::chrono::milliseconds timeout) const { connection_.wait_for_input(timeout); }

 private:
  // False if the connection is lost, which the reader finds out by itself.
  bool answer();

  std::mutex mutex_;
  PgConnection connection_;
  const std::atomic<Lsn>& acknowledged_;
  StopSignal done_;
  std::thread answering_;
};

}  // namespace keyfold
