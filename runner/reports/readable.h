// Figures as people read them.
#pragma once

#include <cstdint>
#include <string>
#include <string_view>

namespace keyfold {

[[nodiscard]] std::string readable_count(std::uint64_t count);                         // 1,234,567
[[nodiscard]] std::string readable_count(std::uint64_t count, std::string_view noun);  // 1 record, 2 records
[[nodiscard]] std::string readable_bytes(double bytes);                                // 1.2 MB
[[nodiscard]] std::string readable_seconds(double seconds);                            // 0.25 s, 3m 20s

}  // namespace keyfold
