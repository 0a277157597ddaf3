#include "io/kafka/group_member.h"

#include <fmt/core.h>
#include <pthread.h>

#include <span>

#include "io/errors.h"
#include "io/log.h"

namespace keyfold {
namespace {

using PartitionList = KafkaObject<rd_kafka_topic_partition_list_t>;

bool is_refusal(rd_kafka_resp_err_t error) {
  return error == RD_KAFKA_RESP_ERR_GROUP_AUTHORIZATION_FAILED ||
         error == RD_KAFKA_RESP_ERR_TOPIC_AUTHORIZATION_FAILED || error == RD_KAFKA_RESP_ERR_INVALID_SESSION_TIMEOUT ||
         error == RD_KAFKA_RESP_ERR_INCONSISTENT_GROUP_PROTOCOL || error == RD_KAFKA_RESP_ERR_GROUP_MAX_SIZE_REACHED ||
         error == RD_KAFKA_RESP_ERR__FATAL;
}

}  // namespace

// A member learns of a rebalance from a heartbeat. The cooperative assignor of librdkafka before 2.10 can hang.
GroupMember::GroupMember(const KafkaSettings& settings, std::string group, std::string topic,
                         const std::string& client_id)
    : group_(std::move(group)),
      topic_(std::move(topic)),
      client_(RD_KAFKA_CONSUMER, settings,
              {{"session.timeout.ms", "10000"},
               {"heartbeat.interval.ms", "250"},
               {"topic.metadata.refresh.interval.ms", "10000"}},
              {{"group.id", group_},
               {"client.id", client_id},
               {"partition.assignment.strategy", "roundrobin"},
               {"enable.auto.commit", "false"}},
              {}, [this](rd_kafka_resp_err_t event, const auto& partitions) { on_rebalance(event, partitions); }) {
  rd_kafka_poll_set_consumer(client_.handle());
  const PartitionList topics(rd_kafka_topic_partition_list_new(1));
  rd_kafka_topic_partition_list_add(topics.get(), topic_.c_str(), RD_KAFKA_PARTITION_UA);
  if (const rd_kafka_resp_err_t error = rd_kafka_subscribe(client_.handle(), topics.get());
      error != RD_KAFKA_RESP_ERR_NO_ERROR)
    throw_kafka_error("cannot join group " + group_, error);
  thread_ = std::thread([this] { serve(); });
}

GroupMember::~GroupMember() {
  is_leaving_ = true;
  thread_.join();
  rd_kafka_consumer_close(client_.handle());
}

std::optional<std::set<std::uint32_t>> GroupMember::assignment() const {
  const std::lock_guard lock(mutex_);
  if (!refusal_.empty()) throw std::runtime_error(fmt::format("cannot join group {}: {}", group_, refusal_));
  return assignment_;
}

bool GroupMember::confirm(std::uint32_t partition, std::int64_t offset) {
  std::unique_lock lock(mutex_);
  if (!is_assigned_ || !assignment_ || !assignment_->contains(partition)) return false;
  const std::uint64_t rebalance_count = rebalance_count_;
  lock.unlock();
  const PartitionList offsets(rd_kafka_topic_partition_list_new(1));
  rd_kafka_topic_partition_list_add(offsets.get(), topic_.c_str(), static_cast<std::int32_t>(partition))->offset =
      offset;
  const rd_kafka_resp_err_t error = rd_kafka_commit(client_.handle(), offsets.get(), 0);
  lock.lock();
  if (is_refusal(error)) refusal_ = rd_kafka_err2str(error);
  return error == RD_KAFKA_RESP_ERR_NO_ERROR && rebalance_count == rebalance_count_;
}

void GroupMember::on_rebalance(rd_kafka_resp_err_t event, const rd_kafka_topic_partition_list_t& partitions) {
  const bool is_assigned = event == RD_KAFKA_RESP_ERR__ASSIGN_PARTITIONS;
  const PartitionList none(rd_kafka_topic_partition_list_new(0));
  rd_kafka_assign(client_.handle(), is_assigned ? none.get() : nullptr);
  const std::lock_guard lock(mutex_);
  ++rebalance_count_;
  is_assigned_ = is_assigned;
  if (!is_assigned) return;
  std::set<std::uint32_t>& assigned = assignment_.emplace();
  for (const rd_kafka_topic_partition_t& each : std::span(partitions.elems, partitions.cnt))
    assigned.insert(each.partition);
}

void GroupMember::serve() {
  ::pthread_setname_np(::pthread_self(), "group");
  while (!is_leaving_) {
    const KafkaObject<rd_kafka_message_t> event(rd_kafka_consumer_poll(client_.handle(), 50));
    if (!event) continue;
    if (is_refusal(event->err)) {
      const std::lock_guard lock(mutex_);
      refusal_ = rd_kafka_message_errstr(event.get());
    } else {
      log(LogLevel::kWarning, fmt::format("in group {}: {}; retrying", group_, rd_kafka_message_errstr(event.get())));
    }
  }
}

}  // namespace keyfold
