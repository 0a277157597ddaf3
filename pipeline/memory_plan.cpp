#include "pipeline/memory_plan.h"

#include <fmt/core.h>
#include <unistd.h>

#include <algorithm>
#include <cstdlib>
#include <filesystem>
#include <fstream>

#include "io/errors.h"

namespace keyfold {
namespace {

constexpr std::size_t kMebibyte = std::size_t{1} << 20;

// A limit may be set on any group above ours.
std::size_t least_limit(const std::filesystem::path& root, std::filesystem::path group, const char* name,
                        std::size_t least) {
  for (;; group = group.parent_path()) {
    if (std::size_t limit = 0; std::ifstream(root / group / name) >> limit) least = std::min(least, limit);
    if (group.empty()) return least;
  }
}

std::size_t usable_memory() {
  auto bytes = static_cast<std::size_t>(::sysconf(_SC_PHYS_PAGES) * ::sysconf(_SC_PAGESIZE));
  std::ifstream groups("/proc/self/cgroup");
  for (std::string line; std::getline(groups, line);) {
    const std::filesystem::path group = std::filesystem::path(line.substr(line.find(":/") + 1)).relative_path();
    if (line.starts_with("0::")) bytes = least_limit("/sys/fs/cgroup", group, "memory.max", bytes);
    if (line.find(":memory:") != std::string::npos)
      bytes = least_limit("/sys/fs/cgroup/memory", group, "memory.limit_in_bytes", bytes);
  }
  return bytes;
}

// The code, the producers' queues, and the chunks and changes that are on their way.
std::size_t fixed_bytes_for(std::uint32_t worker_count) { return (64 + (16 * std::size_t{worker_count})) * kMebibyte; }
std::size_t least_bytes_for(std::uint32_t worker_count) { return fixed_bytes_for(worker_count) + (32 * kMebibyte); }

}  // namespace

MemoryPlan share_memory(std::size_t limit_bytes, std::uint32_t worker_count, std::size_t source_count,
                        std::size_t slice_count) {
  const std::size_t share_bytes = (limit_bytes == 0 ? usable_memory() / 2 : limit_bytes) / slice_count;
  return plan_memory(std::max(share_bytes, least_bytes_for(worker_count)), worker_count, source_count);
}

MemoryPlan plan_memory(std::size_t limit_bytes, std::uint32_t worker_count, std::size_t source_count) {
  if (limit_bytes == 0) return share_memory(0, worker_count, source_count, 1);
  const std::size_t least_bytes = least_bytes_for(worker_count);
  if (limit_bytes < least_bytes) {
    throw UsageError(fmt::format("--memory is too small: with {} worker{}, the least that will do is {}MiB",
                                 worker_count, worker_count == 1 ? "" : "s", least_bytes / kMebibyte));
  }
  const std::size_t rest_bytes = limit_bytes - fixed_bytes_for(worker_count);
  const std::size_t read_ahead_bytes =
      std::min(rest_bytes / 12 / std::max<std::size_t>(source_count, 1), 512 * kMebibyte);
  // The allocator needs the remainder.
  const std::size_t state_bytes = (rest_bytes - (read_ahead_bytes * source_count)) / 5 * 4;
  MemoryPlan plan{state_bytes, state_bytes / 8 * 3, read_ahead_bytes};
  // For tests, which make nearly every access a miss.
  if (const char* bytes = std::getenv("KEYFOLD_CACHE_BYTES"))  // NOLINT(concurrency-mt-unsafe): nothing sets any
    plan.state_bytes = std::stoull(bytes);
  return plan;
}

}  // namespace keyfold
