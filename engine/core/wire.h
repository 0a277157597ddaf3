// The encoding of saved state: LEB128 numbers, and byte strings preceded by their size.
#pragma once

#include <cstdint>
#include <cstring>
#include <stdexcept>
#include <string>
#include <string_view>

#include "engine/core/byte_buffer.h"
#include "engine/core/hash.h"

namespace keyfold {

inline void put_number(ByteBuffer& out, std::uint64_t number) {
  for (; number >= 0x80; number >>= 7) out.append(static_cast<char>(number | 0x80));
  out.append(static_cast<char>(number));
}

inline void put_flag(ByteBuffer& out, bool flag) { put_number(out, flag ? 1 : 0); }

inline void put_bytes(ByteBuffer& out, std::string_view bytes) {
  put_number(out, bytes.size());
  out.append(bytes);
}

// Low half first, little-endian, as on every platform we build for.
inline void put_digest(ByteBuffer& out, const Digest& digest) {
  out.append({reinterpret_cast<const char*>(&digest), sizeof digest});
}

// These sort as the numbers do.
template <class Number>
void append_big_endian(std::string& out, Number number) {
  for (std::size_t byte = sizeof number; byte-- > 0;) out += static_cast<char>(number >> (8 * byte));
}
template <class Number>
[[nodiscard]] Number read_big_endian(std::string_view bytes) {
  std::uint64_t number = 0;
  for (const char byte : bytes.substr(0, sizeof(Number))) number = (number << 8) | static_cast<std::uint8_t>(byte);
  return static_cast<Number>(number);
}

// Throws std::runtime_error rather than read past the end.
class WireReader {
 public:
  explicit WireReader(std::string_view bytes) : rest_(bytes) {}

  [[nodiscard]] bool empty() const { return rest_.empty(); }

  [[nodiscard]] std::string_view rest() const { return rest_; }

  std::string_view raw(std::size_t size) {
    if (size > rest_.size()) throw std::runtime_error("a saved entry is cut short");
    const std::string_view taken = rest_.substr(0, size);
    rest_.remove_prefix(size);
    return taken;
  }
  std::uint64_t number() {
    std::uint64_t number = 0;
    for (unsigned shift = 0;; shift += 7) {
      const auto byte = static_cast<std::uint8_t>(raw(1).front());
      number |= std::uint64_t{byte & 0x7FU} << (shift % 64);
      if (byte < 0x80) return number;
    }
  }
  bool flag() { return number() != 0; }
  std::string_view bytes() { return raw(number()); }
  Digest digest() {
    Digest digest;
    std::memcpy(&digest, raw(sizeof digest).data(), sizeof digest);
    return digest;
  }

 private:
  std::string_view rest_;
};

}  // namespace keyfold
