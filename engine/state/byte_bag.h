// Byte strings in order, each with the number of times that it is there. It goes to the store as a SpillSet does.
//
// Owned by one worker. A string is a *rank*, by which it can be found, and then the rest.
#pragma once

#include <absl/container/btree_map.h>
#include <absl/container/inlined_vector.h>

#include <cstdint>
#include <memory>
#include <string_view>

#include "engine/state/stored_set.h"

namespace keyfold {

class ByteBag {
 public:
  struct Entry {
    std::string_view rank;
    std::string_view rest;
    std::uint32_t count = 0;
  };

  // `times` is 1, or -1 for one that is there.
  void change(std::string_view bytes, std::size_t rank_size, int times);
  void clear();

  [[nodiscard]] bool empty() const { return !stored_ && entries_.empty(); }
  [[nodiscard]] std::uint64_t distinct_count() const { return stored_ ? stored_->members.size() : entries_.size(); }
  // Each of these three is valid until the bag changes, or that one is called again.
  [[nodiscard]] Entry front() const { return stored_ ? first_stored({}, stored_->front) : entry_of(*entries_.begin()); }
  [[nodiscard]] Entry back() const { return stored_ ? last_stored() : entry_of(*entries_.rbegin()); }
  // Its count is 0 if there is none.
  [[nodiscard]] Entry first_of_rank(std::string_view rank) const;

  // Calls `visit(Entry)` from `first` on while that gives true. An entry lasts only for that call.
  template <class Visit>
  void for_each_from(std::string_view first, Visit visit) const {
    if (stored_) {
      stored_->members.scan(
          first, [&](std::string_view bytes, std::string_view tally) { return visit(entry_of(bytes, tally)); });
      return;
    }
    auto each = first.empty() ? entries_.begin() : entries_.lower_bound(first);
    while (each != entries_.end() && visit(entry_of(*each))) ++each;
  }

  // If it is large.
  void spill(ShardStore& store);
  void transfer(Serializer& serializer);

 private:
  // Numbers and dates fit, so a search of a large bag follows no pointers but the tree's own.
  using Bytes = absl::InlinedVector<char, 24, Counting<char>>;
  struct Tally {
    std::uint32_t rank_size;
    std::uint32_t count;

    [[nodiscard]] std::string_view bytes() const { return {reinterpret_cast<const char*>(this), sizeof *this}; }
    [[nodiscard]] static Tally of(std::string_view bytes);
  };
  struct ByBytes {
    using is_transparent = void;  // NOLINT(readability-identifier-naming)
    template <class Left, class Right>
    bool operator()(const Left& left, const Right& right) const {
      return std::string_view(left.data(), left.size()) < std::string_view(right.data(), right.size());
    }
  };
  using Entries = absl::btree_map<Bytes, Tally, ByBytes, Counting<std::pair<const Bytes, Tally>>>;
  struct Stored : Counted {
    explicit Stored(ShardStore& store) : members(store) {}

    StoredSet members;
    std::string front;  // What was last given out.
    std::string back;
    std::string found;
  };

  [[nodiscard]] static Entry entry_of(std::string_view bytes, Tally tally) {
    return {bytes.substr(0, tally.rank_size), bytes.substr(tally.rank_size), tally.count};
  }
  [[nodiscard]] static Entry entry_of(std::string_view bytes, std::string_view tally) {
    return entry_of(bytes, Tally::of(tally));
  }
  [[nodiscard]] static Entry entry_of(const Entries::value_type& held) {
    return entry_of({held.first.data(), held.first.size()}, held.second);
  }
  [[nodiscard]] Entry first_stored(std::string_view first, std::string& kept) const;
  [[nodiscard]] Entry last_stored() const;
  void change_stored(std::string_view bytes, Tally tally, int times);

  Entries entries_;
  std::unique_ptr<Stored> stored_;  // It then has all the entries.
};

}  // namespace keyfold
