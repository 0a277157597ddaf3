#include "io/kafka/admin.h"

#include <fmt/core.h>

#include <algorithm>
#include <array>
#include <span>
#include <thread>

#include "engine/core/stopwatch.h"
#include "io/errors.h"
#include "io/log.h"

namespace keyfold {
namespace {

constexpr int kRequestTimeoutMs = 15'000;
constexpr std::chrono::milliseconds kRetryPause{20};

int or_brokers_default(std::optional<std::uint32_t> count) { return count ? static_cast<int>(*count) : -1; }

void warn_about_differences(const TopicRequest& request, const TopicFacts& facts, const Properties& actual) {
  if (request.partitions && *request.partitions != facts.partitions) {
    log(LogLevel::kWarning, fmt::format("topic {} already has {} partitions, not {}; using those", request.name,
                                        facts.partitions, *request.partitions));
  }
  for (const auto& [name, wanted] : request.properties) {
    if (const auto found = actual.find(name); found != actual.end() && found->second != wanted) {
      log(LogLevel::kWarning,
          fmt::format("topic {} already has {}={}, not {}; leaving it so", request.name, name, found->second, wanted));
    }
  }
}

}  // namespace

KafkaAdmin::KafkaAdmin(const KafkaSettings& settings, std::chrono::seconds patience)
    : client_(RD_KAFKA_PRODUCER, settings, {},
              {{"enable.idempotence", "false"}, {"isolation.level", "read_uncommitted"}}),
      results_(rd_kafka_queue_new(client_.handle())) {
  client_.connect(patience);
}

TopicFacts KafkaAdmin::prepare(const TopicRequest& request) {
  std::optional<std::uint32_t> partitions = partition_count(request.name);
  const bool existed = partitions.has_value();
  if (!existed && !request.may_create) {
    throw std::runtime_error(fmt::format("topic {} does not exist, and creating topics is turned off", request.name));
  }
  if (!existed) create(request);
  // Brokers learn of a new topic a moment after the controller.
  for (const Stopwatch watch; !partitions; std::this_thread::sleep_for(kRetryPause)) {
    if (watch.elapsed() > std::chrono::milliseconds(kRequestTimeoutMs)) {
      throw std::runtime_error(fmt::format("topic {} was created, but the brokers do not list it", request.name));
    }
    partitions = partition_count(request.name);
  }

  TopicFacts facts{*partitions};
  Properties actual = describe(request.name);
  // The broker may not know a new topic yet, or may not let us ask.
  if (!existed) actual.insert(request.properties.begin(), request.properties.end());
  if (const auto limit = actual.find("max.message.bytes"); limit != actual.end()) {
    facts.max_batch_bytes = std::stoul(limit->second);
  }
  if (const auto type = actual.find("message.timestamp.type");
      type == actual.end() || type->second != "LogAppendTime") {
    for (const auto& [name, bound] : {std::pair("message.timestamp.after.max.ms", &facts.max_ahead_ms),
                                      std::pair("message.timestamp.before.max.ms", &facts.max_behind_ms)}) {
      if (actual.contains(name)) *bound = std::stoll(actual[name]);
    }
  }
  if (existed) warn_about_differences(request, facts, actual);
  return facts;
}

std::optional<std::uint32_t> KafkaAdmin::partition_count(const std::string& topic, std::chrono::milliseconds timeout) {
  for (const Stopwatch watch;; std::this_thread::sleep_for(kRetryPause)) {
    const rd_kafka_metadata_t* metadata = nullptr;
    rd_kafka_resp_err_t error = rd_kafka_metadata(client_.handle(), 0, client_.topic(topic).get(), &metadata,
                                                  static_cast<int>(timeout.count()));
    const KafkaObject<const rd_kafka_metadata_t> owned(metadata);
    if (error == RD_KAFKA_RESP_ERR_NO_ERROR) error = metadata->topics[0].err;
    if (error == RD_KAFKA_RESP_ERR_NO_ERROR) return metadata->topics[0].partition_cnt;
    if (error == RD_KAFKA_RESP_ERR_UNKNOWN_TOPIC_OR_PART) return std::nullopt;
    if (error != RD_KAFKA_RESP_ERR_LEADER_NOT_AVAILABLE || watch.elapsed() > timeout)
      throw_kafka_error("cannot look up topic " + topic, error);
  }
}

std::map<std::string, std::uint32_t> KafkaAdmin::partition_counts(std::chrono::milliseconds timeout) {
  const rd_kafka_metadata_t* metadata = nullptr;
  const rd_kafka_resp_err_t error =
      rd_kafka_metadata(client_.handle(), 1, nullptr, &metadata, static_cast<int>(timeout.count()));
  const KafkaObject<const rd_kafka_metadata_t> owned(metadata);
  if (error != RD_KAFKA_RESP_ERR_NO_ERROR) throw_kafka_error("cannot list the topics", error);
  std::map<std::string, std::uint32_t> counts;
  for (const rd_kafka_metadata_topic_t& topic : std::span(metadata->topics, metadata->topic_cnt)) {
    if (topic.err == RD_KAFKA_RESP_ERR_NO_ERROR) counts[topic.topic] = topic.partition_cnt;
  }
  return counts;
}

void KafkaAdmin::create(const TopicRequest& request) {
  std::array<char, 512> reason{};
  const KafkaObject<rd_kafka_NewTopic_t> topic(
      rd_kafka_NewTopic_new(request.name.c_str(), or_brokers_default(request.partitions),
                            or_brokers_default(request.replication), reason.data(), reason.size()));
  if (!topic) throw UsageError(fmt::format("cannot create topic {}: {}", request.name, reason.data()));
  for (const auto& [name, value] : request.properties) {
    rd_kafka_NewTopic_set_config(topic.get(), name.c_str(), value.c_str());
  }
  rd_kafka_NewTopic_t* topics = topic.get();
  rd_kafka_CreateTopics(client_.handle(), &topics, 1, options(RD_KAFKA_ADMIN_OP_CREATETOPICS).get(), results_.get());

  const KafkaObject<rd_kafka_event_t> event(rd_kafka_queue_poll(results_.get(), -1));
  rd_kafka_resp_err_t error = rd_kafka_event_error(event.get());
  const char* cause = rd_kafka_event_error_string(event.get());
  if (error == RD_KAFKA_RESP_ERR_NO_ERROR) {
    std::size_t count = 0;
    const auto* result = *rd_kafka_CreateTopics_result_topics(rd_kafka_event_CreateTopics_result(event.get()), &count);
    error = rd_kafka_topic_result_error(result);
    cause = rd_kafka_topic_result_error_string(result);
  }
  if (error != RD_KAFKA_RESP_ERR_NO_ERROR && error != RD_KAFKA_RESP_ERR_TOPIC_ALREADY_EXISTS) {
    throw std::runtime_error(
        fmt::format("cannot create topic {}: {}", request.name, cause != nullptr ? cause : rd_kafka_err2str(error)));
  }
}

bool KafkaAdmin::remove(const std::string& topic) {
  if (!partition_count(topic)) return false;
  const KafkaObject<rd_kafka_DeleteTopic_t> request(rd_kafka_DeleteTopic_new(topic.c_str()));
  rd_kafka_DeleteTopic_t* requests = request.get();
  rd_kafka_DeleteTopics(client_.handle(), &requests, 1, options(RD_KAFKA_ADMIN_OP_DELETETOPICS).get(), results_.get());
  const KafkaObject<rd_kafka_event_t> event = await_result("cannot delete topic " + topic);
  std::size_t count = 0;
  const rd_kafka_resp_err_t error = rd_kafka_topic_result_error(
      *rd_kafka_DeleteTopics_result_topics(rd_kafka_event_DeleteTopics_result(event.get()), &count));
  if (error != RD_KAFKA_RESP_ERR_NO_ERROR) throw_kafka_error("cannot delete topic " + topic, error);
  for (const Stopwatch watch; partition_count(topic); std::this_thread::sleep_for(kRetryPause)) {
    if (watch.elapsed() > std::chrono::milliseconds(kRequestTimeoutMs))
      throw std::runtime_error(fmt::format("topic {} was deleted, but the brokers still list it", topic));
  }
  return true;
}

void KafkaAdmin::trim(const std::string& topic, std::int32_t partition, std::int64_t first_kept) {
  const KafkaObject<rd_kafka_topic_partition_list_t> offsets(rd_kafka_topic_partition_list_new(1));
  rd_kafka_topic_partition_list_add(offsets.get(), topic.c_str(), partition)->offset = first_kept;
  const KafkaObject<rd_kafka_DeleteRecords_t> request(rd_kafka_DeleteRecords_new(offsets.get()));
  rd_kafka_DeleteRecords_t* requests = request.get();
  rd_kafka_DeleteRecords(client_.handle(), &requests, 1, options(RD_KAFKA_ADMIN_OP_DELETERECORDS).get(),
                         results_.get());
  const KafkaObject<rd_kafka_event_t> event = await_result("cannot trim topic " + topic);
  const rd_kafka_resp_err_t error =
      rd_kafka_DeleteRecords_result_offsets(rd_kafka_event_DeleteRecords_result(event.get()))->elems[0].err;
  if (error != RD_KAFKA_RESP_ERR_NO_ERROR) throw_kafka_error("cannot trim topic " + topic, error);
}

std::vector<GroupMemberFacts> KafkaAdmin::list_members(const std::string& group) {
  const char* name = group.c_str();
  const std::string what = "cannot describe group " + group;
  rd_kafka_DescribeConsumerGroups(client_.handle(), &name, 1, options(RD_KAFKA_ADMIN_OP_DESCRIBECONSUMERGROUPS).get(),
                                  results_.get());
  const KafkaObject<rd_kafka_event_t> event = await_result(what);
  std::size_t count = 0;
  const rd_kafka_ConsumerGroupDescription_t* described =
      *rd_kafka_DescribeConsumerGroups_result_groups(rd_kafka_event_DescribeConsumerGroups_result(event.get()), &count);
  if (const rd_kafka_error_t* error = rd_kafka_ConsumerGroupDescription_error(described)) {
    if (rd_kafka_error_code(error) == RD_KAFKA_RESP_ERR_GROUP_ID_NOT_FOUND) return {};
    throw_kafka_error(what, rd_kafka_error_code(error));
  }
  std::vector<GroupMemberFacts> members(rd_kafka_ConsumerGroupDescription_member_count(described));
  for (std::size_t index = 0; index < members.size(); ++index) {
    const rd_kafka_MemberDescription_t* member = rd_kafka_ConsumerGroupDescription_member(described, index);
    members[index].client_id = rd_kafka_MemberDescription_client_id(member);
    const rd_kafka_MemberAssignment_t* assignment = rd_kafka_MemberDescription_assignment(member);
    if (const auto* list = assignment != nullptr ? rd_kafka_MemberAssignment_partitions(assignment) : nullptr) {
      for (const rd_kafka_topic_partition_t& each : std::span(list->elems, list->cnt))
        members[index].partitions.insert(each.partition);
    }
  }
  std::ranges::sort(members, {}, &GroupMemberFacts::client_id);
  return members;
}

KafkaObject<rd_kafka_event_t> KafkaAdmin::await_result(std::string_view what) {
  KafkaObject<rd_kafka_event_t> event(rd_kafka_queue_poll(results_.get(), -1));
  if (const rd_kafka_resp_err_t error = rd_kafka_event_error(event.get()); error != RD_KAFKA_RESP_ERR_NO_ERROR)
    throw_kafka_error(what, error);
  return event;
}

Properties KafkaAdmin::describe(const std::string& topic) {
  const KafkaObject<rd_kafka_ConfigResource_t> resource(
      rd_kafka_ConfigResource_new(RD_KAFKA_RESOURCE_TOPIC, topic.c_str()));
  rd_kafka_ConfigResource_t* resources = resource.get();
  rd_kafka_DescribeConfigs(client_.handle(), &resources, 1, options(RD_KAFKA_ADMIN_OP_DESCRIBECONFIGS).get(),
                           results_.get());
  const KafkaObject<rd_kafka_event_t> event(rd_kafka_queue_poll(results_.get(), -1));
  Properties properties;
  if (rd_kafka_event_error(event.get()) != RD_KAFKA_RESP_ERR_NO_ERROR) return properties;
  std::size_t count = 0;
  const auto* described =
      *rd_kafka_DescribeConfigs_result_resources(rd_kafka_event_DescribeConfigs_result(event.get()), &count);
  const rd_kafka_ConfigEntry_t** entries = rd_kafka_ConfigResource_configs(described, &count);
  for (const rd_kafka_ConfigEntry_t* entry : std::span(entries, count)) {
    if (const char* value = rd_kafka_ConfigEntry_value(entry)) properties[rd_kafka_ConfigEntry_name(entry)] = value;
  }
  return properties;
}

std::string KafkaAdmin::topic_id([[maybe_unused]] const std::string& topic) {
#if RD_KAFKA_VERSION >= 0x02030000
  const char* name = topic.c_str();
  const std::unique_ptr<rd_kafka_TopicCollection_t, decltype(&rd_kafka_TopicCollection_destroy)> topics(
      rd_kafka_TopicCollection_of_topic_names(&name, 1), rd_kafka_TopicCollection_destroy);
  rd_kafka_DescribeTopics(client_.handle(), topics.get(), options(RD_KAFKA_ADMIN_OP_DESCRIBETOPICS).get(),
                          results_.get());
  const KafkaObject<rd_kafka_event_t> event(rd_kafka_queue_poll(results_.get(), -1));
  if (rd_kafka_event_error(event.get()) != RD_KAFKA_RESP_ERR_NO_ERROR) return {};
  std::size_t count = 0;
  const auto** described =
      rd_kafka_DescribeTopics_result_topics(rd_kafka_event_DescribeTopics_result(event.get()), &count);
  if (count == 0 || rd_kafka_TopicDescription_error(*described) != nullptr) return {};
  const rd_kafka_Uuid_t* id = rd_kafka_TopicDescription_topic_id(*described);
  const auto high = static_cast<std::uint64_t>(rd_kafka_Uuid_most_significant_bits(id));
  const auto low = static_cast<std::uint64_t>(rd_kafka_Uuid_least_significant_bits(id));
  if (high != 0 || low != 0) return fmt::format("{:016x}{:016x}", high, low);
#endif
  return {};
}

KafkaObject<rd_kafka_AdminOptions_t> KafkaAdmin::options(rd_kafka_admin_op_t operation) const {
  KafkaObject<rd_kafka_AdminOptions_t> options(rd_kafka_AdminOptions_new(client_.handle(), operation));
  rd_kafka_AdminOptions_set_request_timeout(options.get(), kRequestTimeoutMs, nullptr, 0);
  return options;
}

}  // namespace keyfold
