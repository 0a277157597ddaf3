// Gives equal values one spelling, for a join on a column whose type has several.
//
//   kNumber    7.50                        7.5
//   kUnpadded  "ab  "                      ab
//   kCaseless  "Ab"                        ab
//   kInstant   "2024-03-01T00:00:00+00:00" 2024-03-01
#pragma once

#include <cstdint>
#include <functional>
#include <map>
#include <memory>
#include <string>
#include <string_view>

#include "engine/core/byte_buffer.h"
#include "io/json/field_path.h"

namespace keyfold {

// Saved in a source's position.
enum class MatchForm : std::uint8_t { kText, kNumber, kUnpadded, kCaseless, kInstant };

// Each character that has a lower case, and that. Both in UTF-8.
using LowerCases = std::map<std::string, std::string, std::less<>>;

struct MatchRule {
  void append(ByteBuffer& out, std::string_view text) const;

  FieldPath path;
  MatchForm form = MatchForm::kText;
  std::shared_ptr<const LowerCases> lower_cases{};  // For kCaseless.
};

}  // namespace keyfold
