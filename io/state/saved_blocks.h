// Reads a checkpoint's rows, stamps and ledgers as blocks, whether it has them so or in a store.
#pragma once

#include "io/state/state_file.h"

namespace keyfold {

// A store is read within about `memory_bytes`.
void read_saved_blocks(const Storage& storage, const SavedCheckpoint& checkpoint, std::size_t memory_bytes,
                       const OnBlock& on_block);

}  // namespace keyfold
