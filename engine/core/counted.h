// Counts the memory that state takes, by thread, so that counting needs no lock. See MemoryBudget.
#pragma once

#include <cstddef>
#include <cstdint>
#include <memory>
#include <vector>

namespace keyfold {

// What this thread has allocated less what it has freed, since it last reported.
inline thread_local constinit std::int64_t counted_bytes = 0;

inline void count_allocated(std::size_t size_bytes) { counted_bytes += static_cast<std::int64_t>(size_bytes); }
inline void count_freed(std::size_t size_bytes) { counted_bytes -= static_cast<std::int64_t>(size_bytes); }

template <class Item>
struct Counting {
  using value_type = Item;  // NOLINT(readability-identifier-naming)

  Counting() = default;
  template <class Other>
  Counting(const Counting<Other>& /*other*/) {}

  [[nodiscard]] Item* allocate(std::size_t count) {
    count_allocated(count * kItemBytes);
    return std::allocator<Item>().allocate(count);
  }
  void deallocate(Item* items, std::size_t count) {
    count_freed(count * kItemBytes);
    std::allocator<Item>().deallocate(items, count);
  }
  friend bool operator==(const Counting&, const Counting&) = default;

 private:
  static constexpr std::size_t kItemBytes = sizeof(Item);  // NOLINT(bugprone-sizeof-expression): it may be a pointer.
};

template <class Item>
using CountedVector = std::vector<Item, Counting<Item>>;

// Memory that is not zeroed, and is aligned to 8 bytes.
class CountedPage {
 public:
  explicit CountedPage(std::size_t size_bytes) : bytes_(Counting<char>().allocate(size_bytes), Free{size_bytes}) {}
  [[nodiscard]] char* data() const { return bytes_.get(); }

 private:
  struct Free {
    std::size_t size_bytes;
    void operator()(char* bytes) const { Counting<char>().deallocate(bytes, size_bytes); }
  };
  std::unique_ptr<char, Free> bytes_;
};

// A base for objects that are made with `new`.
struct Counted {
  static void* operator new(std::size_t size_bytes) { return Counting<std::byte>().allocate(size_bytes); }
  static void operator delete(void* object, std::size_t size_bytes) {
    Counting<std::byte>().deallocate(static_cast<std::byte*>(object), size_bytes);
  }
};

// Unlike clear(), it gives the memory back.
template <class Container>
void release_memory(Container& container) {
  container = Container();
}

}  // namespace keyfold
