// A member of a consumer group, which is assigned the partitions of one topic and reads none of them. Thread-safe.
//
// What it is told only says who should work. Transactional ids say who may, so a member that is wrong does no harm.
#pragma once

#include <mutex>
#include <optional>
#include <set>
#include <thread>

#include "io/kafka/client.h"

namespace keyfold {

class GroupMember {
 public:
  // Members are dealt partitions in the order of their client ids.
  GroupMember(const KafkaSettings& settings, std::string group, std::string topic, const std::string& client_id);
  // Leaves the group.
  ~GroupMember();

  // The latest, which lasts through a rebalance. Nothing before the first. Throws if we cannot be a member.
  [[nodiscard]] std::optional<std::set<std::uint32_t>> assignment() const;
  // Whether the coordinator agrees that the partition is ours. It asks by committing this offset.
  [[nodiscard]] bool confirm(std::uint32_t partition, std::int64_t offset);

 private:
  void on_rebalance(rd_kafka_resp_err_t event, const rd_kafka_topic_partition_list_t& partitions);
  void serve();

  const std::string group_;
  const std::string topic_;
  mutable std::mutex mutex_;
  std::optional<std::set<std::uint32_t>> assignment_;
  std::uint64_t rebalance_count_ = 0;
  bool is_assigned_ = false;
  std::string refusal_;
  std::atomic<bool> is_leaving_{false};
  KafkaClient client_;
  std::thread thread_;
};

}  // namespace keyfold
