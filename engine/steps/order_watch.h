// Notices a key whose changes come with no order between them. Each slice merges its inputs by itself, so slices could
// disagree for good on that key's last write.
//
// Thread-safe. It remembers about the last 100,000 keys.
#pragma once

#include <atomic>
#include <cstdint>
#include <map>
#include <mutex>
#include <string>
#include <vector>

namespace keyfold {

// Two changes are in order if they have the same lane or the same record key. Both are cut short, so one conflict in a
// hundred goes unseen.
struct KeyWriter {
  std::uint8_t lane = 0;  // A partition or a live source. 0 is for what is in order with everything.
  std::uint8_t record_key = 0;

  [[nodiscard]] static KeyWriter of(std::uint64_t lane, std::uint64_t record_key) {
    return {static_cast<std::uint8_t>(1 + (lane % 255)), static_cast<std::uint8_t>(record_key)};
  }
};

class OrderWatch {
 public:
  // That of the topic's first partition. A source without topics has one with no name.
  [[nodiscard]] std::uint64_t first_lane(std::uint32_t source, std::string_view topic) {
    constexpr std::uint64_t kStride = 67;  // It shares no factor with 255 or 256.
    const std::lock_guard lock(mutex_);
    return first_lanes_.try_emplace({source, std::string(topic)}, first_lanes_.size() * kStride).first->second;
  }

  // False if the key's last change has no order with this one.
  [[nodiscard]] bool note(std::uint64_t key_hash, KeyWriter writer) {
    const std::uint64_t ours = (key_hash << 16) | (std::uint64_t{writer.lane} << 8) | writer.record_key;
    const std::uint64_t last = slots_[key_hash >> (64 - kSlotBits)].exchange(ours, std::memory_order_relaxed);
    const auto last_lane = static_cast<std::uint8_t>(last >> 8);
    return (last >> 16) != (ours >> 16) || last_lane == 0 || writer.lane == 0 || last_lane == writer.lane ||
           static_cast<std::uint8_t>(last) == writer.record_key;
  }

 private:
  static constexpr unsigned kSlotBits = 17;

  std::mutex mutex_;
  std::map<std::pair<std::uint32_t, std::string>, std::uint64_t> first_lanes_;
  std::vector<std::atomic<std::uint64_t>> slots_ = std::vector<std::atomic<std::uint64_t>>(std::size_t{1} << kSlotBits);
};

}  // namespace keyfold
