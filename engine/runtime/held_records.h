// The records of steps that follow a checkpoint, while that is being committed. Owned by one shard.
#pragma once

#include "engine/core/wire.h"
#include "engine/sink.h"

namespace keyfold {

class HeldRecords final : public RecordWriter {
 public:
  void write(const Record& record) override {
    put_number(bytes_, record.view);
    put_number(bytes_, record.partition);
    put_bytes(bytes_, record.key.bytes);
    put_flag(bytes_, record.key.is_json);
    put_bytes(bytes_, record.value);
    put_flag(bytes_, record.replaces);
    put_flag(bytes_, record.encoded != nullptr);
    if (record.encoded == nullptr) return;
    put_bytes(bytes_, record.encoded->key);
    put_bytes(bytes_, record.encoded->value);
    put_number(bytes_, static_cast<std::uint64_t>(record.encoded->time_ms));
  }
  void flush() override {}

  [[nodiscard]] std::size_t size_bytes() const { return bytes_.size(); }

  void pass_to(RecordWriter& writer) {
    const ByteBuffer bytes = std::move(bytes_);
    for (WireReader in(bytes.view()); !in.empty();) {
      Record record{static_cast<std::uint32_t>(in.number()),
                    static_cast<std::uint32_t>(in.number()),
                    {in.bytes(), in.flag()},
                    in.bytes(),
                    in.flag()};
      EncodedRecord encoded;
      if (in.flag()) {
        encoded = {in.bytes(), in.bytes(), static_cast<std::int64_t>(in.number())};
        record.encoded = &encoded;
      }
      writer.write(record);
    }
  }

 private:
  ByteBuffer bytes_;
};

}  // namespace keyfold
