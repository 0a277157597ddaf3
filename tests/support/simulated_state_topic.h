// A partition of a cluster's state topic, which may be compacted at any time.
#pragma once

#include <map>
#include <string>
#include <vector>

#include "io/state/mirror_reader.h"
#include "io/state/mirror_writer.h"
#include "tests/support/faults.h"

namespace keyfold {

class SimulatedStateTopic {
 public:
  explicit SimulatedStateTopic(const Faults& faults) : faults_(faults) {}

  // Fences the last one, whose open transaction is aborted.
  [[nodiscard]] std::unique_ptr<StateLog> make_log() {
    open_.clear();
    is_together_ = false;
    return std::make_unique<Log>(*this);
  }
  void commit() {
    for (auto& record : std::exchange(open_, {})) records_[end_++] = std::move(record);
    is_together_ = false;
  }

  // Gives the reader what it lacks. A standby may stop short.
  void read(MirrorReader& reader, bool may_stop) {
    for (const std::int64_t first : {reader.first_offset(), std::int64_t{0}}) {
      if (first == 0) reader.start_over();
      for (auto next = records_.lower_bound(first); next != records_.end();) {
        if (may_stop && faults_.random().chance(0.02)) return;
        const std::int64_t offset = next->first;
        reader.take(next->second.first, next->second.second, offset);
        if (faults_.random().chance(0.05)) reader.save();
        if (faults_.random().chance(0.02)) compact();
        next = records_.upper_bound(offset);
      }
      if (reader.index() != nullptr || first == 0) return;
    }
  }

 private:
  using Record = std::pair<std::string, std::string>;

  struct Log final : StateLog {
    explicit Log(SimulatedStateTopic& owner) : topic(owner) {}
    [[nodiscard]] std::size_t piece_bytes() const override { return size_bytes; }
    [[nodiscard]] std::int64_t last_offset() const override { return topic.end_ - 1; }
    void keep_rest_together() override { topic.is_together_ = true; }
    void put(std::string_view key, std::string_view value) override {
      if (topic.faults_.is_due(0.05)) topic.faults_.strike();
      // A transaction that nears its timeout is committed as it stands.
      if (!topic.is_together_ && topic.faults_.is_due(0.2)) topic.commit();
      topic.open_.emplace_back(key, value);
    }

    SimulatedStateTopic& topic;
    const std::size_t size_bytes = 100 + topic.faults_.random().below(5000);
  };

  // Up to some offset, it keeps each key's last record, and no tombstone.
  void compact() {
    const auto cleaned = static_cast<std::int64_t>(faults_.random().below(end_ + 1));
    std::map<std::string, std::int64_t> latest;
    for (const auto& [offset, record] : records_) {
      if (offset < cleaned) latest[record.first] = offset;
    }
    std::erase_if(records_, [&](const auto& each) {
      return each.first < cleaned && (latest[each.second.first] != each.first || each.second.second.empty());
    });
  }

  const Faults& faults_;
  std::map<std::int64_t, Record> records_;  // By offset.
  std::vector<Record> open_;
  bool is_together_ = false;
  std::int64_t end_ = 0;
};

}  // namespace keyfold
