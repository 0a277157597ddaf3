// How RocksDB is set up: within a memory limit, with private files and no log, and with no retry after a failure.
#pragma once

#include <rocksdb/options.h>

namespace keyfold {

[[nodiscard]] rocksdb::Options rocks_options(std::size_t memory_bytes);

}  // namespace keyfold
