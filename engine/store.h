// Where state goes when it outgrows memory. Every failure throws.
#pragma once

#include <cstdint>
#include <functional>
#include <memory>
#include <string>
#include <string_view>

namespace keyfold {

// A scratch file of pages, which is gone once it is destroyed. Owned by one thread.
class Tape {
 public:
  struct Place {
    std::uint64_t offset = 0;
    std::uint64_t size_bytes = 0;
    std::uint64_t checksum = 0;
  };

  virtual ~Tape() = default;
  [[nodiscard]] virtual Place append(std::string_view page) = 0;
  virtual void read(const Place& place, std::string& page) = 0;
};

// An ordered map of bytes. Thread-safe, and its callbacks may use it too. An empty value stands for none.
class Store {
 public:
  using Put = std::function<void(std::string_view key, std::string_view value)>;
  // False to stop.
  using Visit = std::function<bool(std::string_view key, std::string_view value)>;
  enum class Direction : std::uint8_t { kForwards, kBackwards };

  virtual ~Store() = default;
  [[nodiscard]] virtual bool get(std::string_view key, std::string& value) = 0;
  // It will probably be asked for soon. Never waits.
  virtual void prefetch(std::string_view /*key*/) {}
  virtual void put(std::string_view key, std::string_view value) = 0;
  // Much faster for many. `write` puts about `count` keys in ascending order.
  virtual void put_sorted(std::size_t count, const std::function<void(const Put&)>& write) = 0;
  // The keys from `first` on that come before `end`.
  virtual void scan(std::string_view first, std::string_view end, Direction direction, const Visit& visit) = 0;

  [[nodiscard]] virtual std::unique_ptr<Tape> make_tape() = 0;
};

}  // namespace keyfold
