// Turns fields into bytes for the store, or back, by one list of them:
//
//   void transfer(Serializer& serializer) { serializer(row, number, is_stale); }
//
// The bytes are read only by a keyfold with the same kStoreLayout.
#pragma once

#include <string>
#include <type_traits>

#include "engine/core/row.h"
#include "engine/core/wire.h"
#include "engine/state/shard_store.h"

namespace keyfold {

// Raise it with any change to what a transfer() lists, or to what a program puts in a row. Operators are then computed
// again from the saved rows.
inline constexpr std::uint32_t kStoreLayout = 1;

class Serializer {
 public:
  Serializer(ShardStore& store, ByteBuffer& out) : store_(store), out_(&out), in_({}) {}
  Serializer(ShardStore& store, WireReader in) : store_(store), in_(in) {}

  [[nodiscard]] bool is_reading() const { return out_ == nullptr; }
  [[nodiscard]] ShardStore& store() const { return store_; }

  template <class... Fields>
  void operator()(Fields&... fields) {
    (transfer(fields), ...);
  }
  // Gives what was written: `value` when writing.
  template <class Value>
  [[nodiscard]] Value pass(Value value) {
    transfer(value);
    return value;
  }
  // When reading, the result lasts as long as the serializer's bytes.
  [[nodiscard]] std::string_view pass(std::string_view bytes) {
    if (is_reading()) return in_.bytes();
    put_bytes(*out_, bytes);
    return bytes;
  }

 private:
  template <class Field>
  void transfer(Field& field) {
    if constexpr (requires { field.transfer(*this); }) {
      field.transfer(*this);
    } else if constexpr ((std::is_integral_v<Field> || std::is_enum_v<Field>) && sizeof(Field) <= 8) {
      if (is_reading()) {
        field = static_cast<Field>(in_.number());
      } else {
        put_number(*out_, static_cast<std::uint64_t>(field));
      }
    } else if constexpr (std::is_trivially_copyable_v<Field>) {
      transfer_bytes(std::as_writable_bytes(std::span(&field, 1)));
    } else if constexpr (std::is_same_v<Field, Row>) {
      if (const std::string_view image = pass(field.image()); is_reading()) field = Row::of_image(image);
    } else if constexpr (std::is_same_v<Field, ByteBuffer>) {
      if (const std::string_view bytes = pass(field.view()); is_reading()) field.append(bytes);
    } else {
      field.resize(pass(field.size()));
      if constexpr (std::is_trivially_copyable_v<typename Field::value_type>) {
        transfer_bytes(std::as_writable_bytes(std::span(field)));
      } else {
        for (auto& item : field) transfer(item);
      }
    }
  }

  void transfer_bytes(std::span<std::byte> bytes) {
    auto* const first = reinterpret_cast<char*>(bytes.data());
    if (is_reading()) {
      in_.raw(bytes.size()).copy(first, bytes.size());
    } else {
      out_->append({first, bytes.size()});
    }
  }

  ShardStore& store_;
  ByteBuffer* out_ = nullptr;
  WireReader in_;
};

}  // namespace keyfold
