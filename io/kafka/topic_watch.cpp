#include "io/kafka/topic_watch.h"

#include <pthread.h>

#include <algorithm>

#include "io/errors.h"

namespace keyfold {

TopicWatch::TopicWatch(const KafkaSettings& settings, KafkaAdmin& admin, std::vector<TopicMark> marks,
                       const std::vector<std::unique_ptr<KafkaSink>>& sinks, Slice slice)
    : admin_(admin), sinks_(sinks), slice_(slice), checker_(settings, admin) {
  for (TopicMark& mark : marks) topics_.push_back({std::move(mark)});
  thread_ = std::thread([this] { watch(); });
}

TopicWatch::~TopicWatch() { stop(); }

void TopicWatch::finish() {
  stop();
  if (has_looked_) try_to_look();
  for (const auto& sink : sinks_) sink->check();
}

void TopicWatch::stop() {
  stop_.raise();
  if (thread_.joinable()) thread_.join();
}

void TopicWatch::watch() {
  ::pthread_setname_np(::pthread_self(), "topic-watch");
  // The first look comes early, to learn which records were there before, but not so early as to slow a short run.
  for (stop_.sleep(std::chrono::milliseconds(500)); !stop_.is_raised(); stop_.sleep(std::chrono::seconds(2))) {
    has_looked_ = true;
    try_to_look();
  }
}

void TopicWatch::try_to_look() {
  std::exception_ptr failure;
  try {
    for (const Topic& topic : topics_) {
      if (is_gone(admin_, topic.mark.name)) throw LostTopic(describe_deleted(topic.mark.name));
    }
    // Only now that a broker has answered: a transaction begun in an outage would hold up a stop.
    if (!stop_.is_raised()) sinks_.front()->reaffirm();
    for (std::size_t view = 0; view < topics_.size(); ++view) look_at(view);
  } catch (const LostTopic&) {
    failure = std::current_exception();
  } catch (const DeliveryError&) {
    failure = std::current_exception();
  } catch (const std::runtime_error&) {
    return;  // The brokers are away, which the producers report.
  } catch (...) {
    failure = std::current_exception();
  }
  if (!failure) return;
  for (const auto& sink : sinks_) sink->fail(failure);
}

void TopicWatch::look_at(std::size_t view) {
  constexpr std::size_t kPartitionsPerLook = 8;
  Topic& topic = topics_[view];
  TopicMark& mark = topic.mark;
  const std::optional<std::uint64_t> count_before = settled_count();
  std::vector<PartitionEnd> latest(mark.ends.size());
  for (const auto& sink : sinks_) advance_ends(latest, sink->delivered_ends()[view]);
  for (std::size_t partition = 0; partition < latest.size(); ++partition) {
    if (mark.ends[partition].offset == 0) mark.ends[partition] = latest[partition];
  }

  checker_.check_id(mark);
  if (const auto count = admin_.partition_count(mark.name); count && *count < mark.ends.size())
    throw LostTopic("topic " + mark.name + " was recreated with fewer partitions");
  bool has_found_record = false;
  for (std::size_t left = std::min(kPartitionsPerLook, mark.ends.size()); left > 0; --left) {
    const std::size_t partition = topic.next_partition;
    const std::uint64_t end = checker_.check_end(mark, partition);
    if (partition == topic.initial_ends.size()) topic.initial_ends.push_back(end);
    topic.next_partition = (partition + 1) % mark.ends.size();
    if (!has_found_record && mark.ends[partition].offset != 0) {
      const TopicChecker::Sighting sighting = checker_.check_record(mark, partition);
      has_found_record = sighting == TopicChecker::Sighting::kFound;
      if (sighting != TopicChecker::Sighting::kHidden) mark.ends[partition] = latest[partition];
    }
    // What follows our last record, while we send nothing, is another's.
    const std::uint64_t ours = std::max(latest[partition].offset, topic.initial_ends[partition]);
    if (!slice_.owns(partition) || topic.has_warned || !count_before || end <= ours || settled_count() != count_before)
      continue;
    if (!checker_.has_record_from(mark.name, partition, ours) || settled_count() != count_before) continue;
    topic.has_warned = sinks_.front()->reaffirm();  // The writer may be our successor.
    if (topic.has_warned) warn_of_other_writer(mark.name);
  }
}

std::optional<std::uint64_t> TopicWatch::settled_count() const {
  std::uint64_t count = 0;
  for (const auto& sink : sinks_) {
    const std::optional<std::uint64_t> each = sink->settled_count();
    if (!each) return std::nullopt;
    count += *each;
  }
  return count;
}

}  // namespace keyfold
