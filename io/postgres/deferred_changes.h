// The changes to tables that are being copied, which must wait until the copies are whole. Owned by a source's reader.
#pragma once

#include <set>
#include <vector>

#include "io/postgres/chunk_writer.h"

namespace keyfold {

class PgDeferredChanges {
 public:
  PgDeferredChanges(std::set<std::uint32_t> tables, Intake& intake) : tables_(std::move(tables)), intake_(intake) {}

  [[nodiscard]] bool takes(const PgRelation& relation) const { return tables_.contains(relation.table); }
  void add(PgItem kind, const std::shared_ptr<const PgRelation>& relation, std::string_view bytes);
  void end_transaction();
  // Each transaction is a step. `reached` is where the stream is.
  void pass_to(PgChunkWriter& out, Lsn reached);

 private:
  const std::set<std::uint32_t> tables_;
  Intake& intake_;
  std::vector<std::shared_ptr<const PgRelation>> relations_;
  std::unique_ptr<Tape> tape_;
  std::vector<Tape::Place> places_;
  ByteBuffer page_;
  bool is_in_transaction_ = false;
};

}  // namespace keyfold
