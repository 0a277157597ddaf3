// What is stored of a row besides its value, where `drop` or `keep` has left fields out of that.
#pragma once

#include "engine/core/hash.h"
#include "io/json/json_value.h"
#include "io/rows/table_spec.h"

namespace keyfold {

// Those of TableSpec. A default key counts only once no catalog can replace it.
[[nodiscard]] std::vector<std::string> find_needed_fields(const TableSpec& table, bool is_key_settled);

// The row with only the fields that the table stores, and masks for the others if it has those.
void append_stored_row(ByteBuffer& out, JsonValue row, const TableSpec& table);

// Only the needed fields, each with its place. That is no JSON.
void append_needed_fields(ByteBuffer& out, JsonValue row, const TableSpec& table);
// Puts them back into the value.
void merge_needed_fields(ByteBuffer& out, JsonValue value, std::string_view needed);

// Equal values have the same, whatever their whitespace and escapes, and so has a mask of either.
[[nodiscard]] Digest digest_of_value(JsonValue value);

}  // namespace keyfold
