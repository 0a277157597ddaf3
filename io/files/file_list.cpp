#include "io/files/file_list.h"

#include <fmt/core.h>
#include <glob.h>
#include <unistd.h>

#include <algorithm>
#include <filesystem>
#include <span>

#include "io/bytes/file_descriptor.h"

namespace keyfold {
namespace {

namespace fs = std::filesystem;

constexpr std::string_view kGlobCharacters = "*?[\\";

bool is_present(const fs::path& path) {
  std::error_code ignored;
  return fs::exists(path, ignored);
}

void add_path(const fs::path& path, std::vector<std::string>& files) {
  std::error_code ignored;
  if (!fs::is_directory(path, ignored)) {
    files.push_back(path);
    return;
  }
  for (auto entry = fs::recursive_directory_iterator(path); entry != fs::recursive_directory_iterator(); ++entry) {
    if (entry->path().filename().native().starts_with('.')) {
      entry.disable_recursion_pending();
    } else if (entry->is_regular_file(ignored)) {
      files.push_back(entry->path());
    }
  }
}

std::vector<std::string> expand_glob(const std::string& pattern, int flags = 0) {
  glob_t found{};
  // NOLINTNEXTLINE(concurrency-mt-unsafe): only with GLOB_TILDE
  const int status = ::glob(pattern.c_str(), GLOB_NOSORT | flags, nullptr, &found);
  const std::span names(found.gl_pathv, status == 0 ? found.gl_pathc : 0);
  std::vector<std::string> paths(names.begin(), names.end());
  ::globfree(&found);
  return paths;
}

std::vector<std::string> expand_to_folders(const fs::path& pattern) {
  if (pattern.empty()) return {"."};
  std::vector<std::string> paths =
      is_present(pattern) ? std::vector{pattern.string()} : expand_glob(pattern, GLOB_ONLYDIR);
  std::error_code ignored;
  std::erase_if(paths, [&ignored](const std::string& path) { return !fs::is_directory(path, ignored); });
  return paths;
}

void add_folders_below(const fs::path& folder, std::vector<std::string>& folders) {
  std::error_code error;
  for (fs::recursive_directory_iterator entry(folder, error), end; !error && entry != end; entry.increment(error)) {
    std::error_code ignored;
    if (!entry->is_directory(ignored)) continue;
    if (entry->path().filename().native().starts_with('.')) {
      entry.disable_recursion_pending();
    } else {
      folders.push_back(entry->path());
    }
  }
}

}  // namespace

std::vector<std::string> match_folders(const std::string& pattern) {
  std::vector<std::string> folders;
  for (const std::string& folder : expand_to_folders(pattern)) {
    folders.push_back(folder);
    add_folders_below(folder, folders);
  }
  // Up to the first folder that is there and is no glob.
  for (fs::path above = pattern; !above.empty() && !(is_present(above) && fs::is_directory(above));) {
    above = above.parent_path();
    std::ranges::move(expand_to_folders(above), std::back_inserter(folders));
  }
  return folders;
}

std::vector<std::string> match_files(const std::string& pattern) {
  if (pattern == "-") return {pattern};
  std::vector<std::string> files;
  for (const std::string& path : is_present(pattern) ? std::vector{pattern} : expand_glob(pattern)) {
    add_path(path, files);
  }
  std::ranges::sort(files);
  return files;
}

std::vector<std::string> list_files(const std::vector<std::string>& patterns) {
  std::vector<std::string> files;
  for (const std::string& pattern : patterns) {
    const std::vector<std::string> matches = match_files(pattern);
    if (matches.empty()) {
      if (is_present(pattern)) throw std::runtime_error(fmt::format("the folder {} holds no files", pattern));
      if (pattern.find_first_of(kGlobCharacters) == std::string::npos && ::access(pattern.c_str(), R_OK) != 0) {
        throw_file_error("cannot open", pattern);
      }
      throw std::runtime_error(fmt::format("no file matches {}", pattern));
    }
    for (const std::string& path : matches) {
      if (path != "-" && ::access(path.c_str(), R_OK) != 0) throw_file_error("cannot open", path);
      files.push_back(path);
    }
  }
  return files;
}

std::string pattern_in(const std::string& folder, const std::string& pattern) {
  if (folder.empty() || pattern == "-" || pattern.starts_with('/')) return pattern;
  const fs::path plain = fs::path(folder) / pattern;
  if (is_present(plain)) return plain;
  std::string escaped;
  for (const char byte : folder) {
    if (kGlobCharacters.find(byte) != std::string_view::npos) escaped += '\\';
    escaped += byte;
  }
  return fs::path(escaped) / pattern;
}

}  // namespace keyfold
