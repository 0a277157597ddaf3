// Copies tables as they were at one moment. Owned by a source's reader.
#pragma once

#include "io/postgres/chunk_writer.h"
#include "io/postgres/database.h"

namespace keyfold {

class PgSnapshot {
 public:
  // With no `exported_name`, the moment is now.
  PgSnapshot(const PgDatabase& database, const std::vector<TableSpec>& specs, const std::string& exported_name,
             const StopSignal& stop);

  [[nodiscard]] const std::vector<PgTable>& tables() const { return tables_; }

  // One table after another. These two add a reset of it to the open step, and the second is true at its end.
  void begin_copy(const PgTable& table, PgChunkWriter& out);
  [[nodiscard]] bool copy_some(PgChunkWriter& out, std::size_t size_bytes, std::chrono::milliseconds patience);

 private:
  const StopSignal& stop_;
  PgConnection connection_;
  std::vector<PgTable> tables_;
  std::shared_ptr<const PgRelation> copied_;
};

}  // namespace keyfold
