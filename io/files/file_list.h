// Turns the files, globs and folders that a user names into paths.
#pragma once

#include <string>
#include <vector>

namespace keyfold {

// The files that one pattern names now, in byte order of their names; perhaps none. A folder gives
// the files below it, without hidden ones. "-" is itself.
[[nodiscard]] std::vector<std::string> match_files(const std::string& pattern);

// The folders in which a new or written entry could change what `pattern` names.
[[nodiscard]] std::vector<std::string> match_folders(const std::string& pattern);

// The files of all patterns, in the order given. Throws if one names nothing, or a file cannot be read.
[[nodiscard]] std::vector<std::string> list_files(const std::vector<std::string>& patterns);

// `pattern` as seen from `folder`, whose own name is never taken for a glob.
[[nodiscard]] std::string pattern_in(const std::string& folder, const std::string& pattern);

}  // namespace keyfold
