// An immutable row, shared between stages and threads by reference count.
//
// A row is one allocation holding numbered parts: the three named below, then whatever the plan's
// joins need (match values, sort keys). The engine compares and splices parts; it never parses one.
#pragma once

#include <atomic>
#include <cstdint>
#include <span>
#include <string_view>
#include <utility>

#include "engine/core/prefetch.h"

namespace keyfold {

using PartIndex = std::uint16_t;

inline constexpr PartIndex kKeyPart = 0;
// The row as it is sent. Empty for a hidden row: one that is held but fails its table's filter.
inline constexpr PartIndex kValuePart = 1;
// The row as it was read, kept for partial updates. Empty when the value is the same.
inline constexpr PartIndex kOriginalPart = 2;
inline constexpr PartIndex kFirstJoinPart = 3;

struct Key {
  std::string_view bytes;
  bool is_json = false;
};

class Row {
 public:
  Row() = default;
  Row(std::span<const std::string_view> parts, bool key_is_json);
  // The same in fewer copies: the parts after the key are `head` and `tail` together, cut where `tail` has these ends.
  Row(const Key& key, std::string_view head, std::string_view tail, std::span<const std::size_t> ends_in_tail);
  // One that has only a value: the JSON array of `elements`, of which there is at least one.
  [[nodiscard]] static Row of_array(std::span<const std::string_view> elements);
  // From image().
  [[nodiscard]] static Row of_image(std::string_view image);
  Row(Row&& other) noexcept : header_(std::exchange(other.header_, nullptr)) {}
  Row& operator=(Row&& other) noexcept {
    Row taken(std::move(other));
    std::swap(header_, taken.header_);
    return *this;
  }
  ~Row() {
    if (header_ != nullptr) release();
  }

  // Another reference to the same bytes. Spelled out because it may cost an atomic increment. Two threads may not call
  // it on one reference at once, so the only holder can skip the lock, which would wait for all its earlier stores.
  [[nodiscard]] Row share() const {
    Row other;
    other.header_ = header_;
    if (header_ == nullptr) return other;
    if (header_->references.load(std::memory_order_acquire) == 1) {
      header_->references.store(2, std::memory_order_relaxed);
    } else {
      header_->references.fetch_add(1, std::memory_order_relaxed);
    }
    return other;
  }

  explicit operator bool() const { return header_ != nullptr; }
  [[nodiscard]] bool is_visible() const { return header_ != nullptr && !value().empty(); }
  [[nodiscard]] bool has_same_parts(const Row& other) const;
  // Its bytes as they are in memory. Empty for no row.
  [[nodiscard]] std::string_view image() const {
    if (header_ == nullptr) return {};
    return {reinterpret_cast<const char*>(header_) + kImageOffset, size_bytes() - kImageOffset};
  }

  [[nodiscard]] std::string_view part(PartIndex index) const {
    const std::uint32_t begin = index == 0 ? 0 : end_of(index - 1);
    return {bytes() + begin, end_of(index) - begin};
  }
  // For parts that are left empty when they would repeat the value.
  [[nodiscard]] std::string_view part_or_value(PartIndex index) const {
    const std::string_view text = part(index);
    return text.empty() ? value() : text;
  }
  [[nodiscard]] PartIndex part_count() const { return header_->part_count; }
  [[nodiscard]] Key key() const { return {part(kKeyPart), header_->key_is_json}; }
  [[nodiscard]] std::string_view value() const { return part(kValuePart); }
  [[nodiscard]] std::size_t size_bytes() const { return header_ == nullptr ? 0 : sizeof(Header) + body().size(); }

  void prefetch() const {
    if (header_ == nullptr) return;
    for (std::size_t line = 0; line < 3; ++line) prefetch_line(reinterpret_cast<char*>(header_) + (64 * line));
  }
  // Enough for its size, and to release it.
  void prefetch_header() const { prefetch_line(header_); }
  // For one that is about to be shared or released, which writes to its count.
  void prefetch_to_count() const {
    if (header_ == nullptr) return;
    prefetch_line_to_write(header_);
    for (std::size_t line = 1; line < 3; ++line) prefetch_line(reinterpret_cast<char*>(header_) + (64 * line));
  }

 private:
  // Followed by each part's end offset, then by the parts' bytes.
  struct Header {
    std::atomic<std::uint32_t> references;
    PartIndex part_count;
    bool key_is_json;
    std::uint8_t end_bytes;  // The width of an end offset: 1 in a short row, else 4.
  };

  static constexpr std::size_t kImageOffset = sizeof(Header::references);

  [[nodiscard]] const char* ends() const { return reinterpret_cast<const char*>(header_ + 1); }
  [[nodiscard]] std::uint32_t end_of(std::size_t part) const {
    return header_->end_bytes == 1 ? static_cast<std::uint8_t>(ends()[part])
                                   : reinterpret_cast<const std::uint32_t*>(ends())[part];
  }
  [[nodiscard]] const char* bytes() const { return ends() + (std::size_t{header_->part_count} * header_->end_bytes); }
  [[nodiscard]] std::string_view body() const { return {ends(), bytes() + end_of(header_->part_count - 1)}; }
  // Gives the place for the parts' bytes.
  [[nodiscard]] char* allocate(std::size_t part_count, std::size_t size, bool key_is_json);
  void set_end(std::size_t part, std::size_t end);
  void release();

  Header* header_ = nullptr;
};

}  // namespace keyfold
