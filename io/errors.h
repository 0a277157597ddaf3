// Failures that have their own exit status. Any other exception is a run-time failure.
#pragma once

#include <stdexcept>
#include <string>

namespace keyfold {

// The record being decoded is bad; what() is the cause. Caught by the decoder, which knows the place.
struct BadRecord : std::runtime_error {
  using std::runtime_error::runtime_error;
};

// The rest of an input cannot be read: a cut or corrupt archive. Handled like a bad record.
struct DamagedInput : std::runtime_error {
  using std::runtime_error::runtime_error;
};

// A file shrank while it was being read.
struct TruncatedInput : std::runtime_error {
  explicit TruncatedInput(const std::string& name)
      : std::runtime_error(name + " was truncated, or its disk failed, while it was being read") {}
};

// Saved state that cannot be continued. The message ends with the way out.
struct RefusedState : std::runtime_error {
  explicit RefusedState(const std::string& cause, const std::string& remedy = {})
      : std::runtime_error(cause + ". " + (remedy.empty() ? "Run" : remedy + ", or run") +
                           " with --rebuild to read the sources afresh and send only the net difference, which "
                           "tombstones every key that they no longer hold") {}
};

// An output topic is not the one that the records so far went to; what() is the cause.
struct LostTopic : std::runtime_error {
  explicit LostTopic(const std::string& cause, bool proven = false) : std::runtime_error(cause), is_replaced(proven) {}
  bool is_replaced;  // Beyond doubt, and perhaps before the last checkpoint.
};

// Kafka did not take a record, or a transaction failed.
struct DeliveryError : std::runtime_error {
  using std::runtime_error::runtime_error;
};

// Kafka's brokers did not answer, and may do so later.
struct BrokersAway : std::runtime_error {
  using std::runtime_error::runtime_error;
};

// The run began to stop while its reader was waiting for something. It is no failure.
struct Interrupted : std::runtime_error {
  Interrupted() : std::runtime_error("the run is stopping") {}
};

// A flag or pipeline setting is wrong.
struct UsageError : std::runtime_error {
  using std::runtime_error::runtime_error;
};

}  // namespace keyfold
