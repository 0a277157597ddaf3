// A store that is a plain map. Not thread-safe.
#pragma once

#include <algorithm>
#include <map>
#include <stdexcept>
#include <utility>
#include <vector>

#include "io/state/storage.h"

namespace keyfold {

class MemoryStore : public WorkingStore {
 public:
  bool get(std::string_view key, std::string& value) override {
    const auto found = entries.find(key);
    if (found != entries.end()) value = found->second;
    return found != entries.end();
  }
  void put(std::string_view key, std::string_view value) override {
    if (value.empty()) {
      entries.erase(std::string(key));
    } else {
      entries[std::string(key)] = value;
    }
  }
  void put_sorted(std::size_t /*count*/, const std::function<void(const Put&)>& write) override {
    std::string last;
    write([&](std::string_view key, std::string_view value) {
      if (key <= std::exchange(last, std::string(key))) throw std::logic_error("the keys are not sorted");
      put(key, value);
    });
  }
  // It shows what was there when it began, as RocksDB does.
  void scan(std::string_view first, std::string_view end, Direction direction, const Visit& visit) override {
    std::vector<std::pair<std::string, std::string>> found(entries.lower_bound(first), entries.lower_bound(end));
    if (direction == Direction::kBackwards) std::ranges::reverse(found);
    for (const auto& [key, value] : found) {
      if (!visit(key, value)) return;
    }
  }
  std::unique_ptr<Tape> make_tape() override { return std::make_unique<MemoryTape>(); }

  void start_from(const std::string& /*name*/) override { throw std::logic_error("nothing is kept"); }
  void keep_as(const std::string& /*name*/) override { throw std::logic_error("nothing is kept"); }

  std::map<std::string, std::string, std::less<>> entries;

 private:
  struct MemoryTape final : Tape {
    Place append(std::string_view page) override {
      pages.emplace_back(page);
      return {pages.size() - 1};
    }
    void read(const Place& place, std::string& page) override { page = pages.at(place.offset); }

    std::vector<std::string> pages;
  };
};

}  // namespace keyfold
