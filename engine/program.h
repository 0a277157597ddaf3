// What a query's operators compute. The engine moves and keeps rows; only these look inside them.
//
// Each instance belongs to one stage. Its results depend on nothing but its input, so a stage can take a row back by
// computing it again.
#pragma once

#include <memory>
#include <span>
#include <string_view>

#include "engine/core/counted.h"
#include "engine/core/row.h"

namespace keyfold {

class Serializer;

// A document, match value or fragment that could not be computed is this byte, which UTF-8 never holds, and the cause.
inline constexpr char kFaultMark = '\xFD';
[[nodiscard]] inline bool is_fault(std::string_view text) { return text.starts_with(kFaultMark); }

// The match value of a kKey is one of these, and then the view's key.
inline constexpr char kJsonKeyMark = 'j';
inline constexpr char kTextKeyMark = 't';
[[nodiscard]] inline Key key_in_match(std::string_view match) { return {match.substr(1), match[0] == kJsonKeyMark}; }

// The parts of a row that an operator makes: its key, its body, and then match values and sort keys.
inline constexpr PartIndex kFirstOperatorPart = 2;

// A row's parts, with the key left empty for the stage to fill in. None if there is no row. Valid until the next call.
using RowParts = std::span<std::string_view>;

class RowProgram {
 public:
  virtual ~RowProgram() = default;
  // `others` are a document's fragments, or a pair's right row. Any of them may be no row.
  [[nodiscard]] virtual RowParts run(const Row& row, std::span<const Row> others) = 0;
  // The next of the rows that the last run() gives, for a kMap.
  [[nodiscard]] virtual RowParts next() = 0;
};

// Follows the aggregates of many groups.
class Aggregator {
 public:
  struct State : Counted {
    virtual ~State() = default;
  };

  virtual ~Aggregator() = default;
  // The state is null while the group has no rows.
  virtual void add(std::unique_ptr<State>& state, const Row& child) = 0;
  virtual void remove(std::unique_ptr<State>& state, const Row& child) = 0;
  // The value of the group's fragment. Never empty, and valid until the next call.
  [[nodiscard]] virtual std::string_view result(const State& state) = 0;
  // Of a group that has rows. When reading, the state begins as null.
  virtual void transfer(std::unique_ptr<State>& state, Serializer& serializer) = 0;
};

}  // namespace keyfold
