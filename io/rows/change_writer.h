// Turns a database's row changes into ops. Every change log goes through here. Owned by one worker.
//
// A log names an old row by its *identity*, which need not be the table's key. Where it is not, the row is looked for
// by those columns, so that a changed key leaves nothing behind.
#pragma once

#include <optional>

#include "io/rows/row_shaper.h"

namespace keyfold {

struct RowChange {
  enum class Kind : std::uint8_t { kSnapshot, kInsert, kUpdate, kDelete };

  Kind kind;
  JsonValue old_row{};  // Any of these three may be missing.
  JsonValue new_row{};
  JsonValue message_key{};
  std::optional<PartialRow> partial{};
  bool has_fillers = false;  // `old_row` has them for the columns that the log does not know.
};

class ChangeWriter {
 public:
  // Throws BadRecord.
  void write(const RowChange& change, RowShaper& table, ChunkBuilder& out);

 private:
  // Each erases the old row, and says how the new one is to be put.
  [[nodiscard]] Placement erase_by_key(const RowChange& change, RowShaper& table, ChunkBuilder& out);
  [[nodiscard]] Placement erase_by_identity(const RowChange& change, RowShaper& table, ChunkBuilder& out);
  [[nodiscard]] Placement erase_by_guess(const RowChange& change, RowShaper& table, ChunkBuilder& out);

  // These two fill `identity_`. False if the key is the identity, as far as can be told.
  [[nodiscard]] bool find_identity(const RowChange& change, RowShaper& table);
  template <class IsWanted>
  void take_fields(JsonValue row, IsWanted is_wanted);
  void search(std::uint32_t table, Handoff& handoff, ChunkBuilder& out);

  ByteBuffer identity_;  // A JSON object.
  JsonParser parser_;
  std::string scratch_;
};

}  // namespace keyfold
