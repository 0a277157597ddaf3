// For finding the rows that a document was made of, from its view back to the tables; see Stage::trace().
#pragma once

#include <functional>
#include <unordered_set>

#include "engine/core/hash.h"
#include "engine/plan.h"

namespace keyfold {

using RowTest = std::function<bool(const Row&)>;
using FollowInput = std::function<void(const Edge&, const RowTest&)>;

// Rows, known by one of their parts or by all.
class WantedRows {
 public:
  void add(const Row& row) { hashes_.insert(hash_of(row.image())); }
  void add_part(std::string_view part) { hashes_.insert(hash_of(part)); }

  void follow(const Edge& edge, const FollowInput& follow) const {
    if (!hashes_.empty()) follow(edge, [this](const Row& row) { return hashes_.contains(hash_of(row.image())); });
  }
  void follow_matches(const Edge& edge, const FollowInput& follow) const {
    if (!hashes_.empty()) follow(edge, [&](const Row& row) { return hashes_.contains(hash_of(row.part(edge.match))); });
  }

 private:
  std::unordered_set<std::uint64_t> hashes_;
};

}  // namespace keyfold
