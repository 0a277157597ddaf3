#include "io/kafka/producer_properties.h"

#include <fmt/core.h>

#include <algorithm>
#include <charconv>

#include "io/errors.h"
#include "io/json/json_text.h"

namespace keyfold {
namespace {

// A batch's header and a record's own, with room to spare.
constexpr std::size_t kFramingBytes = 128;
// librdkafka's bounds for message.max.bytes.
constexpr std::size_t kMinMessageLimit = 1'000;
constexpr std::size_t kMaxMessageLimit = 1'000'000'000;

std::size_t number_or(const Properties& properties, const std::string& name, std::size_t fallback) {
  if (const auto found = properties.find(name); found != properties.end()) {
    std::from_chars(found->second.data(), found->second.data() + found->second.size(), fallback);
  }
  return fallback;
}

}  // namespace

// The most that brokers allow by default, so that a step is seldom split.
std::size_t transaction_timeout_ms(const KafkaSettings& settings) {
  return number_or(settings.properties, "transaction.timeout.ms", 900'000);
}

Properties producer_defaults(const KafkaSettings& settings, const std::vector<TopicFacts>& topics,
                             bool is_transactional) {
  const std::size_t largest = std::ranges::max(topics, {}, &TopicFacts::max_batch_bytes).max_batch_bytes;
  const std::size_t message_limit = std::clamp(largest, kMinMessageLimit, kMaxMessageLimit);
  const std::size_t queue_kibibytes = is_transactional ? 32 << 10 : 16 << 10;  // Otherwise there are several.
  Properties defaults{
      {"message.max.bytes", std::to_string(message_limit)},
      {"queue.buffering.max.kbytes", std::to_string(std::max(queue_kibibytes, 2 * (message_limit >> 10)))}};
  if (is_transactional) {
    const std::size_t timeout_ms = transaction_timeout_ms(settings);
    defaults["transaction.timeout.ms"] = std::to_string(timeout_ms);
    // Unless set, it follows that timeout, and a request to a dead host would not be retried in time.
    defaults["socket.timeout.ms"] = std::to_string(std::clamp<std::size_t>(timeout_ms, 1'000, 60'100) - 100);
  } else {
    defaults["message.timeout.ms"] = "0";  // An absent broker slows the run; it does not lose records.
  }
  return defaults;
}

Properties producer_guarantees(const KafkaSettings& settings, const std::vector<TopicFacts>& topics,
                               const std::string& transactional_id) {
  // The broker refuses a whole batch that is over the topic's limit, and librdkafka does not split it.
  const std::size_t smallest = std::ranges::min(topics, {}, &TopicFacts::max_batch_bytes).max_batch_bytes;
  const std::size_t batch_bytes = std::min(number_or(settings.properties, "batch.size", 1'000'000),
                                           std::max(smallest, kFramingBytes + 1) - kFramingBytes);
  Properties fixed{{"enable.idempotence", "true"}, {"batch.size", std::to_string(batch_bytes)}};
  if (transactional_id.empty()) {
    fixed["enable.gapless.guarantee"] = "true";
  } else {
    fixed["transactional.id"] = transactional_id;
    fixed["isolation.level"] = "read_committed";  // For wait_until_visible().
  }
  return fixed;
}

void check_producer_properties(const Properties& properties) {
  for (const auto& [name, value] : properties) {
    const bool is_false = value == "false" || value == "f" || value == "0";
    if ((name == "enable.idempotence" && is_false) || (name == "delivery.report.only.error" && !is_false) ||
        (name.ends_with("acks") && value != "all" && value != "-1") || name == "transactional.id") {
      throw UsageError(fmt::format(
          "the Kafka property {}={} is not allowed: keyfold's delivery guarantees depend on it", name, value));
    }
  }
}

std::size_t max_record_bytes(const KafkaSettings& settings, const TopicFacts& topic) {
  const std::size_t limit =
      std::min({topic.max_batch_bytes, number_or(settings.properties, "message.max.bytes", kMaxMessageLimit),
                number_or(settings.properties, "queue.buffering.max.kbytes", kMaxMessageLimit) << 10});
  return limit - std::min(limit, kFramingBytes);
}

}  // namespace keyfold
