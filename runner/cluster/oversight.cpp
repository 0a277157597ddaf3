#include "runner/cluster/oversight.h"

#include <fmt/format.h>

#include "io/errors.h"
#include "io/kafka/progress_topic.h"
#include "io/log.h"
#include "io/time/civil_time.h"
#include "runner/cluster/charter.h"
#include "runner/kafka_names.h"

namespace keyfold {
namespace {

const KafkaSettings& require_brokers(const RunOptions& options) {
  if (options.kafka.brokers.empty())
    throw UsageError("a cluster is found through --brokers, or 'brokers' under [kafka]");
  return options.kafka;
}

// A client id is the start's time, the host and the process.
std::string describe_member(const GroupMemberFacts& member) {
  const std::string& id = member.client_id;
  const std::size_t first = id.find(' ');
  const std::size_t last = id.rfind(' ');
  if (first == last) return id;
  return fmt::format("{} (process {}, since {})", id.substr(first + 1, last - first - 1), id.substr(last + 1),
                     id.substr(0, first));
}

std::string describe_progress(const ProgressReader& reader) {
  const ProgressRecord record = reader.record().value_or(ProgressRecord());
  if (record.checkpoint == 0 || !record.slice) return "no checkpoint";
  if (!record.slice->refusal.empty()) return "refused, because " + record.slice->refusal;
  const std::int64_t age_ms = std::max<std::int64_t>(wall_clock_ms() - reader.time_ms(kProgressKey), 0);
  return fmt::format("checkpoint {}, lag {} records and {} bytes{}, as of {:.1f} s ago", record.checkpoint,
                     record.slice->lag_records, record.slice->lag_bytes,
                     record.slice->is_caught_up ? "" : ", catching up", static_cast<double>(age_ms) / 1e3);
}

}  // namespace

std::string describe_cluster(const RunOptions& options) {
  KafkaAdmin admin(require_brokers(options), kConnectPatience);
  ProgressReader first(progress_topic_of(options), options.kafka, admin);
  first.peek();
  const std::optional<Charter> charter = decode_charter(first.value(kCharterKey));
  if (!charter)
    throw std::runtime_error(fmt::format("there is no cluster named {} at {}", options.name, options.kafka.brokers));
  const std::vector<GroupMemberFacts> members = admin.list_members(group_of(options));
  std::string text = fmt::format("cluster {}: {} slice{}, {} instance{}\n", options.name, charter->slice_count,
                                 charter->slice_count == 1 ? "" : "s", members.size(), members.size() == 1 ? "" : "s");
  for (std::uint32_t slice = 0; slice < charter->slice_count; ++slice) {
    ProgressReader reader(progress_topic_of(options), options.kafka, admin, slice);
    if (slice > 0) reader.peek();
    const auto owner = std::ranges::find_if(
        members, [slice](const GroupMemberFacts& each) { return each.partitions.contains(slice); });
    text += fmt::format("slice {}: {}, {}\n", slice,
                        owner == members.end() ? "no owner" : "owner " + describe_member(*owner),
                        describe_progress(slice == 0 ? first : reader));
  }
  const bool is_settled = std::ranges::any_of(members, [](const auto& each) { return !each.partitions.empty(); });
  for (const GroupMemberFacts& member : members) {
    if (member.partitions.empty())
      text += fmt::format("{}: {}\n", is_settled ? "standby" : "rebalancing", describe_member(member));
  }
  return text;
}

void dissolve_cluster(const RunOptions& options, const std::function<void()>& first) {
  KafkaAdmin admin(require_brokers(options), kConnectPatience);
  std::vector<std::string> names;
  std::ranges::transform(admin.list_members(group_of(options)), std::back_inserter(names), describe_member);
  if (!names.empty()) {
    throw std::runtime_error(
        fmt::format("cluster {} is running; stop these first: {}", options.name, fmt::join(names, ", ")));
  }
  ProgressReader progress(progress_topic_of(options), options.kafka, admin);
  progress.peek();
  if (progress.value(kCharterKey).empty() && !progress.text().empty())
    throw std::runtime_error(fmt::format("pipeline {} is not a cluster; leave out --cluster", options.name));
  first();
  // The progress topic is last, so that a start after half of this is refused.
  for (const std::string& topic : {steps_topic_of(options), state_topic_of(options), progress_topic_of(options)}) {
    if (admin.remove(topic)) log(LogLevel::kInfo, "deleted topic " + topic);
  }
}

}  // namespace keyfold
