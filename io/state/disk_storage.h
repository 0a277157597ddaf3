// A state folder on a real file system.
#pragma once

#include <memory>
#include <string>

#include "io/state/storage.h"

namespace keyfold {

// Creates the folder if need be, and locks it for as long as the result lives. Throws if another instance has it.
[[nodiscard]] std::unique_ptr<Storage> lock_state_folder(const std::string& path);
// For looking without running. It takes no lock.
[[nodiscard]] std::unique_ptr<const Storage> look_at_state_folder(const std::string& path);

}  // namespace keyfold
