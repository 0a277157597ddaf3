#include "io/kafka/client.h"

#include <fmt/core.h>
#include <syslog.h>

#include <algorithm>
#include <array>
#include <system_error>
#include <thread>

#include "engine/core/stopwatch.h"
#include "io/errors.h"
#include "io/log.h"

namespace keyfold {
namespace {

using ErrorText = std::array<char, 512>;

void set_all(rd_kafka_conf_t* conf, const Properties& properties) {
  for (const auto& [name, value] : properties) {
    if (is_secret_name(name)) add_secret(value);
    ErrorText error{};
    if (rd_kafka_conf_set(conf, name.c_str(), value.c_str(), error.data(), error.size()) != RD_KAFKA_CONF_OK) {
      throw UsageError(fmt::format("Kafka property {}: {}", name, error.data()));
    }
  }
}

void on_log(const rd_kafka_t* /*handle*/, int level, const char* facility, const char* text) {
  // Failures also come as errors. One set of properties serves producers and consumers, so some never apply.
  const std::string_view kind = facility;
  if (kind == "FAIL" || kind == "FATAL" || kind == "CONFWARN") return;
  if (kind == "AUTOCREATE") return;  // Only the embedded cluster is too old for that setting.
  if (level <= LOG_WARNING || level == LOG_DEBUG) {
    log(level == LOG_DEBUG ? LogLevel::kInfo : LogLevel::kWarning, fmt::format("Kafka: {}", text));
  }
}

}  // namespace

void throw_kafka_error(std::string_view what, rd_kafka_resp_err_t error) {
  const std::string text = fmt::format("{}: {}", what, rd_kafka_err2str(error));
  if (error == RD_KAFKA_RESP_ERR_TOPIC_AUTHORIZATION_FAILED || error == RD_KAFKA_RESP_ERR_GROUP_AUTHORIZATION_FAILED ||
      error == RD_KAFKA_RESP_ERR_CLUSTER_AUTHORIZATION_FAILED || error == RD_KAFKA_RESP_ERR_TOPIC_EXCEPTION)
    throw std::runtime_error(text);
  throw BrokersAway(text);
}

KafkaClient::KafkaClient(rd_kafka_type_t type, const KafkaSettings& settings, const Properties& defaults,
                         const Properties& fixed, DeliveryHandler on_delivery, RebalanceHandler on_rebalance)
    : brokers_(settings.brokers), on_delivery_(std::move(on_delivery)), on_rebalance_(std::move(on_rebalance)) {
  KafkaObject<rd_kafka_conf_t> conf(rd_kafka_conf_new());
  set_all(conf.get(),
          {{"client.id", "keyfold"}, {"socket.nagle.disable", "true"}, {"socket.keepalive.enable", "true"}});
  set_all(conf.get(), defaults);
  set_all(conf.get(), settings.properties);
  set_all(conf.get(), {{"bootstrap.servers", settings.brokers}, {"allow.auto.create.topics", "false"}});
  set_all(conf.get(), fixed);
  rd_kafka_conf_set_opaque(conf.get(), this);
  rd_kafka_conf_set_log_cb(conf.get(), on_log);
  rd_kafka_conf_set_error_cb(conf.get(), [](rd_kafka_t*, int error, const char* reason, void* self) {
    static_cast<KafkaClient*>(self)->on_error(static_cast<rd_kafka_resp_err_t>(error), reason);
  });
  if (on_delivery_) {
    rd_kafka_conf_set_dr_msg_cb(conf.get(), [](rd_kafka_t*, const rd_kafka_message_t* message, void* self) {
      static_cast<KafkaClient*>(self)->on_delivery_(*message);
    });
  }
  if (on_rebalance_) {
    rd_kafka_conf_set_rebalance_cb(
        conf.get(), [](rd_kafka_t*, rd_kafka_resp_err_t event, rd_kafka_topic_partition_list_t* list, void* self) {
          static_cast<KafkaClient*>(self)->on_rebalance_(event, *list);
        });
  }
  ErrorText error{};
  handle_.reset(rd_kafka_new(type, conf.get(), error.data(), error.size()));
  if (!handle_ && rd_kafka_last_error() == RD_KAFKA_RESP_ERR__CRIT_SYS_RESOURCE) {
    throw std::system_error(std::make_error_code(std::errc::resource_unavailable_try_again),
                            fmt::format("cannot start a Kafka client: {}", error.data()));
  }
  if (!handle_) throw UsageError(fmt::format("Kafka properties: {}", error.data()));
  std::ignore = conf.release();  // The handle owns it now.
}

KafkaObject<rd_kafka_topic_t> KafkaClient::topic(const std::string& name, const Properties& fixed) const {
  KafkaObject<rd_kafka_topic_conf_t> conf(fixed.empty() ? nullptr : rd_kafka_default_topic_conf_dup(handle()));
  for (const auto& [property, value] : fixed) {
    ErrorText error{};
    if (rd_kafka_topic_conf_set(conf.get(), property.c_str(), value.c_str(), error.data(), error.size()) !=
        RD_KAFKA_CONF_OK)
      throw UsageError(fmt::format("Kafka property {}: {}", property, error.data()));
  }
  KafkaObject<rd_kafka_topic_t> topic(rd_kafka_topic_new(handle(), name.c_str(), conf.release()));
  if (!topic) throw UsageError(fmt::format("topic {}: {}", name, rd_kafka_err2str(rd_kafka_last_error())));
  return topic;
}

void KafkaClient::connect(std::chrono::seconds patience) {
  constexpr int kAttemptMs = 500;
  const Stopwatch watch;
  for (int timeout_ms = kAttemptMs;; timeout_ms = std::min(timeout_ms * 2, 4000)) {
    const rd_kafka_metadata_t* metadata = nullptr;
    const rd_kafka_resp_err_t error = rd_kafka_metadata(handle(), 0, nullptr, &metadata, timeout_ms);
    const KafkaObject<const rd_kafka_metadata_t> owned(metadata);
    rd_kafka_poll(handle(), error == RD_KAFKA_RESP_ERR_NO_ERROR ? 0 : 50);
    if (error == RD_KAFKA_RESP_ERR_NO_ERROR) break;
    const std::lock_guard lock(mutex_);
    if (was_refused_) throw std::runtime_error(fmt::format("Kafka at {} refused us: {}", brokers_, last_error_));
    if (watch.elapsed() >= patience) {
      throw BrokersAway(fmt::format("cannot reach Kafka at {}: {}", brokers_,
                                    last_error_.empty() ? rd_kafka_err2str(error) : last_error_));
    }
  }
  log_connection_errors();
}

// Those of a new partition, or one that is changing leader, are refused for a moment.
std::pair<std::int64_t, std::int64_t> KafkaClient::query_offsets(const std::string& topic,
                                                                 std::int32_t partition) const {
  constexpr std::chrono::milliseconds kPatience{15'000};
  for (const Stopwatch watch;; std::this_thread::sleep_for(std::chrono::milliseconds(50))) {
    std::pair<std::int64_t, std::int64_t> range;
    const rd_kafka_resp_err_t error = rd_kafka_query_watermark_offsets(handle(), topic.c_str(), partition, &range.first,
                                                                       &range.second, kPatience.count());
    if (error == RD_KAFKA_RESP_ERR_NO_ERROR) return range;
    if (watch.elapsed() > kPatience || error == RD_KAFKA_RESP_ERR_TOPIC_AUTHORIZATION_FAILED)
      throw_kafka_error("cannot read topic " + topic, error);
    refresh_metadata(this->topic(topic).get());  // The query trusts the cache, which may lack the partition.
  }
}

void KafkaClient::refresh_metadata(rd_kafka_topic_t* topic) const {
  const rd_kafka_metadata_t* metadata = nullptr;
  rd_kafka_metadata(handle(), 0, topic, &metadata, 5000);
  const KafkaObject<const rd_kafka_metadata_t> owned(metadata);
}

void KafkaClient::check() const {
  ErrorText reason{};
  if (rd_kafka_fatal_error(handle(), reason.data(), reason.size()) != RD_KAFKA_RESP_ERR_NO_ERROR) {
    throw DeliveryError(fmt::format("Kafka at {}: {}", brokers_, reason.data()));
  }
}

void KafkaClient::on_error(rd_kafka_resp_err_t error, const char* reason) {
  if (error == RD_KAFKA_RESP_ERR__ALL_BROKERS_DOWN || error == RD_KAFKA_RESP_ERR__FATAL) return;
  if (is_connected_) log(LogLevel::kWarning, fmt::format("Kafka: {}; retrying", reason));
  const std::lock_guard lock(mutex_);
  if (was_refused_) return;
  last_error_ = reason;
  was_refused_ = error == RD_KAFKA_RESP_ERR__AUTHENTICATION;
}

}  // namespace keyfold
