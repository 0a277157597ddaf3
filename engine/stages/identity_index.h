// Finds one shard's rows by columns other than their key, for logs that name an old row by those.
//
// Owned by one table's stage. Which columns those are shows only when a log first uses them, so it is filled then.
#pragma once

#include <string>
#include <vector>

#include "engine/stages/stage.h"
#include "engine/state/byte_bag.h"

namespace keyfold {

class IdentityIndex {
 public:
  // `example` is an identity, of which only the names count.
  explicit IdentityIndex(const ShardContext& context, std::uint64_t columns = 0, std::string_view example = {})
      : context_(&context), columns_(columns), example_(example) {}

  // The hash of their names.
  [[nodiscard]] std::uint64_t columns() const { return columns_; }

  // These two take null rows too.
  void add(const Row& row) { change(row, 1); }
  void remove(const Row& row) { change(row, -1); }
  // The key of each row.
  [[nodiscard]] std::vector<std::string> find(const Digest& identity) const {
    std::vector<std::string> found;
    keys_.for_each_from(bytes_of(identity), [&](const ByteBag::Entry& entry) {
      if (entry.rank == bytes_of(identity)) found.insert(found.end(), entry.count, std::string(entry.rest));
      return entry.rank == bytes_of(identity);
    });
    return found;
  }

  void clear() { keys_.clear(); }
  void spill() { keys_.spill(context_->store); }
  void transfer(Serializer& serializer) { serializer(columns_, example_, keys_); }

 private:
  [[nodiscard]] static std::string_view bytes_of(const Digest& identity) {
    return {reinterpret_cast<const char*>(&identity), sizeof identity};
  }

  void change(const Row& row, int times) {
    const Digest identity = row ? context_->run.patcher.identify(context_->shard, example_, row) : Digest{};
    if (identity == Digest{}) return;
    keys_.change(scratch_.assign(bytes_of(identity)).append(row.key().bytes), sizeof identity, times);
    if (context_->store.is_spilled()) spill();
  }

  const ShardContext* context_;
  std::uint64_t columns_;
  std::string example_;
  ByteBag keys_;  // Ranked by identity.
  std::string scratch_;
};

}  // namespace keyfold
