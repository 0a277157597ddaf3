// Completes a database's partial updates from the stored row, and tells whether a log's old row is that one.
#pragma once

#include <deque>
#include <vector>

#include "engine/source.h"
#include "io/json/json_parser.h"
#include "io/rows/row_shaper.h"

namespace keyfold {

// Appends a Debezium row, with its placeholders replaced by what `stored` has for them. False if some are left.
bool fill_placeholders(ByteBuffer& out, JsonValue partial, JsonValue stored, bool is_old_row);

// Marks a large value that did not change, in a row that we built. No real value looks like it, since we never escape a
// slash.
inline constexpr std::string_view kGap = R"("\/")";

class JsonRowPatcher final : public RowPatcher {
 public:
  JsonRowPatcher(const std::vector<TableSpec>& tables, std::uint32_t worker_count);

  [[nodiscard]] CompletedRow complete(std::uint32_t worker, std::uint32_t table, PartialRow kind, const Row& partial,
                                      const Row& stored, bool is_old_row) override;
  [[nodiscard]] Likeness compare(std::uint32_t worker, std::string_view old_row, const Row& stored) override;
  [[nodiscard]] Digest identify(std::uint32_t worker, std::string_view example, const Row& stored) override;

 private:
  struct alignas(64) Tools {
    JsonParser partial_parser;
    JsonParser stored_parser;
    ByteBuffer merged;
    std::vector<RowShaper> shapers;
  };

  std::deque<Tools> tools_;  // By worker.
};

}  // namespace keyfold
