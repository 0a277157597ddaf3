// Finds one shard's rows by columns other than their key, for logs that name an old row by those.
//
// Owned by one table's stage. Which columns those are shows only when a log first uses them, so it is filled then, and
// is never saved.
#pragma once

#include <string>
#include <unordered_map>
#include <vector>

#include "engine/core/arena.h"
#include "engine/stages/stage.h"

namespace keyfold {

class IdentityIndex {
 public:
  using Ref = Arena::Ref;

  // `example` is an identity, of which only the names count.
  IdentityIndex(const ShardContext& context, std::uint64_t columns, std::string_view example)
      : context_(&context), columns_(columns), example_(example) {}

  // The hash of their names.
  [[nodiscard]] std::uint64_t columns() const { return columns_; }

  // These two take null rows too.
  void add(Ref ref, const Row& row) {
    if (const Digest identity = identify(row); identity != Digest{}) refs_.emplace(identity, ref);
  }
  void remove(Ref ref, const Row& row) {
    for (auto [each, end] = refs_.equal_range(identify(row)); each != end; ++each) {
      if (each->second != ref) continue;
      refs_.erase(each);
      return;
    }
  }
  // Once for each row.
  [[nodiscard]] std::vector<Ref> find(Digest identity) const {
    std::vector<Ref> found;
    for (auto [each, end] = refs_.equal_range(identity); each != end; ++each) found.push_back(each->second);
    return found;
  }

 private:
  struct Hash {
    std::size_t operator()(const Digest& digest) const { return digest.low; }
  };

  [[nodiscard]] Digest identify(const Row& row) const {
    return row ? context_->run.patcher.identify(context_->shard, example_, row) : Digest{};
  }

  const ShardContext* context_;
  std::uint64_t columns_;
  std::string example_;
  std::unordered_multimap<Digest, Ref, Hash> refs_;
};

}  // namespace keyfold
