// A table fused with its only view, which has no joins. It needs only a digest per key.
//
//   step 1   put a=1              a: 1
//   step 2   put a=1              (unchanged)
//   step 3   put a=2, put a=3     a: 3
//   step 4   put b=1, erase b     (came and went)
//   step 5   erase a              a: tombstone
//
// A key is in the row store or among the ledger's orphans, never both. A plan may have it keep the rows too, so that
// another plan can use them.
#pragma once

#include <memory>

#include "engine/stages/round_driver.h"

namespace keyfold {

[[nodiscard]] std::unique_ptr<RoundStage> make_feed_stage(const ShardContext& context, std::uint32_t table);

}  // namespace keyfold
