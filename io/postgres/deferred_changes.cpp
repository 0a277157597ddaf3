#include "io/postgres/deferred_changes.h"

#include <algorithm>

#include "engine/core/wire.h"

namespace keyfold {

void PgDeferredChanges::add(PgItem kind, const std::shared_ptr<const PgRelation>& relation, std::string_view bytes) {
  constexpr std::size_t kPageBytes = std::size_t{4} << 20;
  auto known = std::ranges::find(relations_, relation);
  if (known == relations_.end()) known = relations_.insert(known, relation);
  put_number(page_, static_cast<std::uint64_t>(kind));
  put_number(page_, static_cast<std::uint64_t>(known - relations_.begin()));
  put_bytes(page_, bytes);
  is_in_transaction_ = true;
  if (page_.size() < kPageBytes) return;
  if (!tape_) tape_ = intake_.make_tape();
  places_.push_back(tape_->append(page_.view()));
  page_.clear();
}

void PgDeferredChanges::end_transaction() {
  if (std::exchange(is_in_transaction_, false)) put_number(page_, static_cast<std::uint64_t>(PgItem::kNothing));
}

void PgDeferredChanges::pass_to(PgChunkWriter& out, Lsn reached) {
  const auto pass_page = [&](std::string_view page) {
    for (WireReader in(page); !in.empty();) {
      if (const auto kind = static_cast<PgItem>(in.number()); kind == PgItem::kNothing) {
        out.commit(reached);
      } else {
        const std::shared_ptr<const PgRelation>& relation = relations_.at(in.number());
        out.add(kind, relation, in.bytes());
      }
    }
  };
  std::string page;
  for (const Tape::Place& place : places_) {
    tape_->read(place, page);
    pass_page(page);
  }
  pass_page(page_.view());
}

}  // namespace keyfold
