#include "engine/core/block_cache.h"

#include <array>
#include <atomic>
#include <mutex>
#include <new>
#include <ranges>
#include <span>
#include <utility>
#include <vector>

#include "engine/core/counted.h"
#include "engine/core/prefetch.h"

namespace keyfold {
namespace {

constexpr std::size_t kGrainBytes = 16;
#ifdef KEYFOLD_ADDRESS_SANITIZER
constexpr std::size_t kMaxBlockBytes = 0;  // Reuse would hide a use after free.
#else
constexpr std::size_t kMaxBlockBytes = 2048;
#endif
constexpr std::size_t kSizeCount = (kMaxBlockBytes / kGrainBytes) + 1;
constexpr std::size_t kMaxThreadBytes = std::size_t{1} << 20;
constexpr std::size_t kLineBytes = 64;
constexpr std::size_t kBurstBlocks = 16;
constexpr std::size_t kLeadBlocks = 2;
constexpr std::size_t kMaxDepotBytes = std::size_t{8} << 20;

// Blocks of one size. Their addresses are kept apart from them, so that many can be prefetched at once.
using FreeList = std::vector<void*>;

void release_blocks(FreeList& list) {
  for (void* block : std::exchange(list, {})) ::operator delete(block);
}

class Depot {
 public:
  void give(std::size_t grains, FreeList list) {
    const std::size_t list_bytes = list.size() * grains * kGrainBytes;
    const std::lock_guard lock(mutex_);
    Shelf& shelf = shelves_[grains];
    if (size_bytes_ + list_bytes > kMaxDepotBytes || shelf.count == shelf.lists.size()) {
      release_blocks(list);
      return;
    }
    shelf.lists[shelf.count++] = std::move(list);
    size_bytes_ += list_bytes;
  }

  FreeList take(std::size_t grains) {
    Shelf& shelf = shelves_[grains];
    if (shelf.count.load(std::memory_order_relaxed) == 0) return {};
    const std::lock_guard lock(mutex_);
    FreeList list = shelf.count == 0 ? FreeList() : std::move(shelf.lists[--shelf.count]);
    size_bytes_ -= list.size() * grains * kGrainBytes;
    return list;
  }

 private:
  struct Shelf {
    std::atomic<std::size_t> count{0};
    std::array<FreeList, 32> lists{};
  };

  std::mutex mutex_;
  std::array<Shelf, kSizeCount> shelves_{};
  std::size_t size_bytes_ = 0;
};

// Never destroyed: a program may exit while a run is going on.
Depot& depot() {
  static auto* const only = new Depot;
  return *only;
}

struct ThreadCache {
  ThreadCache() = default;
  ThreadCache(const ThreadCache&) = delete;
  ThreadCache& operator=(const ThreadCache&) = delete;
  ~ThreadCache() {
    for (FreeList& list : lists) release_blocks(list);
  }

  void spill() {
    for (std::size_t grains = 0; grains < kSizeCount; ++grains) {
      if (!lists[grains].empty()) depot_of_all.give(grains, std::exchange(lists[grains], {}));
    }
    size_bytes = 0;
  }

  Depot& depot_of_all = depot();
  std::array<FreeList, kSizeCount> lists{};
  std::size_t size_bytes = 0;
};

thread_local ThreadCache thread_cache;  // So no row may be in a static or thread-local object.

std::size_t grains_for(std::size_t size_bytes) { return (size_bytes + kGrainBytes - 1) / kGrainBytes; }

}  // namespace

void* allocate_block(std::size_t size_bytes) {
  count_allocated(size_bytes + kGrainBytes);
  if (size_bytes > kMaxBlockBytes) return ::operator new(size_bytes);
  const std::size_t grains = grains_for(size_bytes);
  ThreadCache& cache = thread_cache;
  FreeList& list = cache.lists[grains];
  if (list.empty()) {
    FreeList taken = cache.depot_of_all.take(grains);
    if (taken.empty()) return ::operator new(grains * kGrainBytes);
    list = std::move(taken);
    cache.size_bytes += list.size() * grains * kGrainBytes;
  }
  cache.size_bytes -= grains * kGrainBytes;
  void* block = list.back();
  list.pop_back();
  if (size_bytes > 2 * kLineBytes) {
    // A burst of whole blocks would be more misses than a core can have outstanding.
    const auto* next = static_cast<const char*>(list.size() < kLeadBlocks ? block : list[list.size() - kLeadBlocks]);
    for (std::size_t offset = 0; offset < size_bytes; offset += kLineBytes) prefetch_line_to_write(next + offset);
    prefetch_line_to_write(next + size_bytes - 1);
  } else if (list.size() % kBurstBlocks == 0 && !list.empty()) {
    for (const void* next : std::span(list).last(kBurstBlocks) | std::views::reverse) {
      prefetch_line_to_write(next);
      prefetch_line_to_write(static_cast<const char*>(next) + size_bytes - 1);
    }
  }
  return block;
}

void free_block(void* block, std::size_t size_bytes) noexcept {
  count_freed(size_bytes + kGrainBytes);
  ThreadCache& cache = thread_cache;
  if (size_bytes > kMaxBlockBytes) {
    ::operator delete(block);
    return;
  }
  const std::size_t grains = grains_for(size_bytes);
  if (cache.size_bytes >= kMaxThreadBytes) cache.spill();
  try {
    cache.lists[grains].push_back(block);
    cache.size_bytes += grains * kGrainBytes;
  } catch (const std::bad_alloc&) {
    ::operator delete(block);
  }
}

}  // namespace keyfold
