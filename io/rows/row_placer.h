// Finds which uses of a table need a row in this slice. Owned by one worker.
#pragma once

#include <memory>
#include <vector>

#include "engine/core/byte_buffer.h"
#include "io/rows/row_key.h"

namespace keyfold {

class RowPlacer {
 public:
  explicit RowPlacer(const TableSpec& spec);

  // False if none does.
  [[nodiscard]] bool place(JsonValue row, const RowKey& key);
  // About the last row.
  [[nodiscard]] bool is_left_out_of(std::size_t scan) const { return is_left_out_[scan]; }

 private:
  struct Use {
    const RowPlacement* placement;
    std::unique_ptr<RecordEncoder> encoder;
    std::unique_ptr<RowScanner> scanner;
  };

  [[nodiscard]] bool needs(const Use& use, JsonValue row, const RowKey& key);
  // Tries each way in which the view's key may spell the fields from this one on.
  [[nodiscard]] bool owns_any_spelling(const Use& use, JsonValue row, std::size_t field);
  [[nodiscard]] bool owns(const Use& use, Key key) const;

  const TableShare& share_;
  std::vector<Use> uses_;
  std::vector<bool> is_left_out_;  // By scan.
  ByteBuffer key_;
  std::string scratch_;
};

}  // namespace keyfold
