// The number that says whose a saved block, or an entry of the store, is.
#pragma once

#include <cstdint>
#include <stdexcept>

namespace keyfold {

struct Owner {
  enum class Kind : std::uint8_t {
    kTable,     // In the format of the table's stage.
    kView,      // A ledger.
    kStamps,    // Of a table's keys.
    kTime,      // A table's. The block is that number alone.
    kReplays,   // Of a source.
    kRows,      // Of a table, in the format of a TableStage. Never saved: a migration makes these.
    kOperator,  // These four are only in the store.
    kNumbers,   // That a table has free.
    kSets,
    kShard,
    kStoreWrites,  // A block of what was put in the store.
  };

  [[nodiscard]] constexpr std::uint32_t number() const {
    if (kind <= Kind::kView) return (2 * index) + (kind == Kind::kView ? 1 : 0);
    if (kind <= Kind::kTime) return kFirstOfStamps + (2 * index) + (kind == Kind::kTime ? 1 : 0);
    return kFirstOfOthers + ((static_cast<std::uint32_t>(kind) - kFirstOtherKind) * kOthersPerKind) + index;
  }

  [[nodiscard]] static Owner of(std::uint64_t number) {
    const auto low = static_cast<std::uint32_t>(number);
    if (number < kFirstOfStamps) return {low % 2 == 0 ? Kind::kTable : Kind::kView, low / 2};
    if (number < kFirstOfOthers) return {low % 2 == 0 ? Kind::kStamps : Kind::kTime, (low - kFirstOfStamps) / 2};
    const std::uint64_t kind = kFirstOtherKind + ((number - kFirstOfOthers) / kOthersPerKind);
    if (kind > static_cast<std::uint32_t>(Kind::kStoreWrites))
      throw std::runtime_error("a saved entry is of an unknown kind");
    return {static_cast<Kind>(kind), low % kOthersPerKind};
  }

  Kind kind = Kind::kTable;
  std::uint32_t index = 0;

 private:
  static constexpr std::uint32_t kFirstOfStamps = 1U << 29;
  static constexpr std::uint32_t kFirstOfOthers = 1U << 30;
  static constexpr std::uint32_t kOthersPerKind = 1U << 24;
  static constexpr auto kFirstOtherKind = static_cast<std::uint32_t>(Kind::kReplays);
};

}  // namespace keyfold
