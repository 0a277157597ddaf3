// One librdkafka handle, with its logs and errors routed to ours.
#pragma once

#include <librdkafka/rdkafka.h>

#include <atomic>
#include <chrono>
#include <functional>
#include <memory>
#include <mutex>
#include <string>

#include "io/kafka/settings.h"

namespace keyfold {

struct DestroyKafkaObject {
  void operator()(rd_kafka_t* handle) const { rd_kafka_destroy(handle); }
  void operator()(rd_kafka_conf_t* conf) const { rd_kafka_conf_destroy(conf); }
  void operator()(rd_kafka_topic_conf_t* conf) const { rd_kafka_topic_conf_destroy(conf); }
  void operator()(rd_kafka_topic_t* topic) const { rd_kafka_topic_destroy(topic); }
  void operator()(rd_kafka_queue_t* queue) const { rd_kafka_queue_destroy(queue); }
  void operator()(rd_kafka_event_t* event) const { rd_kafka_event_destroy(event); }
  void operator()(rd_kafka_message_t* message) const { rd_kafka_message_destroy(message); }
  void operator()(rd_kafka_error_t* error) const { rd_kafka_error_destroy(error); }
  void operator()(rd_kafka_NewTopic_t* topic) const { rd_kafka_NewTopic_destroy(topic); }
  void operator()(rd_kafka_ConfigResource_t* resource) const { rd_kafka_ConfigResource_destroy(resource); }
  void operator()(rd_kafka_AdminOptions_t* options) const { rd_kafka_AdminOptions_destroy(options); }
  void operator()(rd_kafka_topic_partition_list_t* list) const { rd_kafka_topic_partition_list_destroy(list); }
  void operator()(rd_kafka_DeleteTopic_t* request) const { rd_kafka_DeleteTopic_destroy(request); }
  void operator()(rd_kafka_DeleteRecords_t* request) const { rd_kafka_DeleteRecords_destroy(request); }
  void operator()(const rd_kafka_metadata_t* metadata) const { rd_kafka_metadata_destroy(metadata); }
};
template <class Object>
using KafkaObject = std::unique_ptr<Object, DestroyKafkaObject>;

// Throws BrokersAway, unless it is a permission that we lack.
[[noreturn]] void throw_kafka_error(std::string_view what, rd_kafka_resp_err_t error);

class KafkaClient {
 public:
  using RebalanceHandler = std::function<void(rd_kafka_resp_err_t, const rd_kafka_topic_partition_list_t&)>;
  using DeliveryHandler = std::function<void(const rd_kafka_message_t&)>;

  // The user's properties override `defaults`, and `fixed` overrides both. Throws UsageError.
  KafkaClient(rd_kafka_type_t type, const KafkaSettings& settings, const Properties& defaults, const Properties& fixed,
              DeliveryHandler on_delivery = {}, RebalanceHandler on_rebalance = {});
  KafkaClient(const KafkaClient&) = delete;
  KafkaClient& operator=(const KafkaClient&) = delete;

  [[nodiscard]] rd_kafka_t* handle() const { return handle_.get(); }
  [[nodiscard]] KafkaObject<rd_kafka_topic_t> topic(const std::string& name, const Properties& fixed = {}) const;
  void refresh_metadata(rd_kafka_topic_t* topic) const;

  // Waits until a broker answers. Throws, naming the address and the cause, if none does in time
  // or the credentials are refused. Connection errors are logged only from then on.
  void connect(std::chrono::seconds patience);
  void log_connection_errors() { is_connected_ = true; }
  // A partition's first offset and its end.
  [[nodiscard]] std::pair<std::int64_t, std::int64_t> query_offsets(const std::string& topic,
                                                                    std::int32_t partition) const;
  // Throws if the handle can no longer be used.
  void check() const;

 private:
  void on_error(rd_kafka_resp_err_t error, const char* reason);

  std::string brokers_;
  DeliveryHandler on_delivery_;
  RebalanceHandler on_rebalance_;
  std::atomic<bool> is_connected_{false};
  std::mutex mutex_;
  std::string last_error_;
  bool was_refused_ = false;
  KafkaObject<rd_kafka_t> handle_;  // Last, so that its callbacks stop first.
};

}  // namespace keyfold
