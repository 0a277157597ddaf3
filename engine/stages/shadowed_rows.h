// Rows that have lost their key to another row, and may get it back. Owned by one table's stage.
//
// A key need not be unique until its transaction commits. `SET id = id + 1` moves row 1 onto row 2 before it moves row
// 2 away, so the delete that follows is not of the row that the key then shows:
//
//   delete 1 (a), put 2 = a      2 shows a, and b is shadowed
//   delete 2 (b), put 3 = b      2 still shows a
//
// A row that is still shadowed after its transaction was simply replaced, as by a replayed insert, and is forgotten.
#pragma once

#include <cstdint>
#include <unordered_map>
#include <vector>

#include "engine/core/arena.h"
#include "engine/core/row.h"
#include "engine/state/serializer.h"

namespace keyfold {

struct Shadow {
  enum class Lifetime : std::uint8_t {
    kStep,
    kTransaction,  // Which spans steps, as in a topic.
    kUntilDeleted,
  };

  [[nodiscard]] bool lasts_into(std::uint32_t other_source, std::uint64_t other_transaction) const {
    return source == other_source && (lifetime == Lifetime::kUntilDeleted || transaction == other_transaction);
  }
  [[nodiscard]] bool is_saved() const { return lifetime != Lifetime::kStep; }
  void transfer(Serializer& serializer) { serializer(source, transaction, lifetime, rows); }

  std::uint32_t source = 0;
  std::uint64_t transaction = 0;
  Lifetime lifetime = Lifetime::kStep;
  std::vector<Row> rows{};  // Oldest first. A null one stands for a row from before the log began.
};

using ShadowedRows = std::unordered_map<Arena::Ref, Shadow>;

void put_shadow(ByteBuffer& out, const Shadow& shadow);
[[nodiscard]] Shadow read_shadow(WireReader& in, Key key);

}  // namespace keyfold
