// One of the parts that a cluster's work is divided into.
#pragma once

#include <cstdint>

#include "engine/core/hash.h"
#include "engine/encoder.h"

namespace keyfold {

struct Slice {
  [[nodiscard]] bool is_whole() const { return count == 1; }
  [[nodiscard]] bool owns(std::uint64_t partition) const { return partition % count == index; }
  // `encoder` is null for a key that is sent as it is. One that cannot be encoded is every slice's to report.
  [[nodiscard]] bool owns_key(Key key, std::uint32_t partition_count, RecordEncoder* encoder) const {
    const EncodedRecord record = encoder != nullptr ? encoder->encode(key, {}) : EncodedRecord{key.bytes};
    return !record.fault.empty() || owns(kafka_partition(record.key, partition_count));
  }

  std::uint32_t index = 0;
  std::uint32_t count = 1;
};

}  // namespace keyfold
