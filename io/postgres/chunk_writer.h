// Collects a PostgreSQL source's rows into steps and chunks, without decoding them. Owned by its reader.
#pragma once

#include <deque>
#include <functional>
#include <memory>

#include "engine/source.h"
#include "io/postgres/history.h"
#include "io/postgres/lsn.h"
#include "io/postgres/row_decoder.h"
#include "io/sources/copy_reader.h"

namespace keyfold {

enum class PgItem : std::uint8_t { kNothing, kCopyLine, kInsert, kChange, kTruncate, kBeginReset, kEndReset };

// What a source's chunks share.
struct PgChunkContext {
  PgChunkContext(const SourceContext& context, const std::string& name);

  const std::vector<TableSpec>& tables;
  std::size_t chunk_bytes;
  std::deque<PgRowDecoder> decoders;  // By worker.
  std::shared_ptr<Input> input;
  Lsn applied = 0;  // These two are changed only through OnApplied.
  PgWitness applied_witness;
};

struct PgRows;

class PgChunkWriter {
 public:
  PgChunkWriter(PgChunkContext& context, Intake& intake);
  ~PgChunkWriter();

  // Opens a step if none is open.
  void add(PgItem kind, const std::shared_ptr<const PgRelation>& relation, std::string_view bytes = {});
  // It goes with the next commit, and all later ones.
  void set_witness(const PgWitness& witness) { witness_ = witness; }
  [[nodiscard]] const PgWitness& witness() const { return witness_; }
  // Ends the open step, if any. Once it is applied, everything committed before `lsn` is.
  void commit(Lsn lsn);
  // The same, and `on_applied` runs together with it.
  void commit_and_flush(Lsn lsn, std::function<void()> on_applied);
  // Discards the open step, if any.
  void roll_back();
  void flush();

  [[nodiscard]] bool has_unsent_rows() const;

 private:
  using Rows = PgRows;

  void end_step(Link link);
  Rows& rows();

  PgChunkContext& context_;
  Intake& intake_;
  std::unique_ptr<Rows> rows_;
  PgWitness witness_;
  bool is_step_open_ = false;
};

[[nodiscard]] std::unique_ptr<CopyReader> make_pg_copy_reader(const SourceContext& context);

}  // namespace keyfold
