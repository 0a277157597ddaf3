// Numbers, sizes, durations and names as users type them. All of these throw UsageError.
#pragma once

#include <chrono>
#include <cstdint>
#include <string>
#include <string_view>
#include <vector>

namespace keyfold {

inline constexpr std::uint32_t kMaxPartitions = 100'000;

// "; did you mean 'x'?", or the list of all names if none is near.
[[nodiscard]] std::string suggest(std::string_view wrong, const std::vector<std::string>& names);

[[nodiscard]] std::string read_settings_file(const std::string& path);

// The index of `value` among `choices`.
[[nodiscard]] std::size_t choose(std::string_view what, std::string_view value,
                                 const std::vector<std::string>& choices);

[[nodiscard]] std::uint32_t parse_count(std::string_view what, std::string_view text, std::uint32_t max);
// Bytes, or with a unit: 64K, 1MiB, 2GB. All units are powers of 1024.
[[nodiscard]] std::size_t parse_size(std::string_view what, std::string_view text);
// With a unit: 250ms, 1.5s, 5m, 1h.
[[nodiscard]] std::chrono::milliseconds parse_duration(std::string_view what, std::string_view text);

// For a topic, or what becomes part of a topic's name.
void check_topic_name(std::string_view what, std::string_view name);

}  // namespace keyfold
