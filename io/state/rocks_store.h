// The store, on RocksDB. It has no write-ahead log: only what is kept outlasts a run.
#pragma once

#include <memory>
#include <string>

#include "io/state/storage.h"

namespace keyfold {

// It touches no file until something is put in it. Without a state folder, it is in a temporary one.
[[nodiscard]] std::unique_ptr<WorkingStore> make_rocks_store(const std::string& state_folder, std::size_t memory_bytes);
[[nodiscard]] std::unique_ptr<Store> read_rocks_store(const std::string& path, std::size_t memory_bytes);

}  // namespace keyfold
