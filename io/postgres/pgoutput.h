// The messages of the pgoutput plugin's protocol version 1, and rows in COPY's text format.
//
// The readers throw std::runtime_error for bytes that are not such a message.
#pragma once

#include <chrono>
#include <cstdint>
#include <string>
#include <string_view>
#include <vector>

#include "engine/core/wire.h"

namespace keyfold {

inline constexpr std::chrono::seconds kPostgresEpoch{946'684'800};

// Big-endian numbers and NUL-terminated strings.
class PgReader {
 public:
  explicit PgReader(std::string_view bytes) : rest_(bytes) {}

  [[nodiscard]] std::string_view rest() const { return rest_; }

  std::string_view bytes(std::size_t size) {
    if (size > rest_.size()) fail();
    const std::string_view taken = rest_.substr(0, size);
    rest_.remove_prefix(size);
    return taken;
  }
  char byte() { return bytes(1).front(); }
  template <class Number>
  Number number() {
    return read_big_endian<Number>(bytes(sizeof(Number)));
  }
  std::string_view string() {
    const std::string_view text = bytes(rest_.find('\0'));
    byte();
    return text;
  }

  [[noreturn]] static void fail();

 private:
  std::string_view rest_;
};

struct PgCell {
  enum class Kind : char { kNull = 'n', kUnchanged = 'u', kText = 't' };

  Kind kind = Kind::kNull;
  std::string_view text{};
};

using PgTuple = std::vector<PgCell>;

// An insert has only the new row, a delete only the old. An update has the old if its identity
// changed, or is the whole row.
struct PgChange {
  // `body` is what follows the message's relation. Large values that did not change are taken from the old row if it
  // has them.
  void read(std::string_view body);

  PgTuple old_row;
  PgTuple new_row;
};

// `line` has no line end. The cells may point into `scratch`.
void read_copy_line(std::string_view line, std::string& scratch, PgTuple& row);

struct PgRelationMessage {
  struct Column {
    std::string name;
    std::uint32_t type;
    std::int32_t modifier;
    friend bool operator==(const Column&, const Column&) = default;
  };

  // From after the message's first byte.
  explicit PgRelationMessage(PgReader& in);

  std::uint32_t oid;
  std::string schema;
  std::string name;
  std::vector<Column> columns;
};

}  // namespace keyfold
