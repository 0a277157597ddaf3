#include "io/rows/old_row.h"

#include <algorithm>
#include <array>

#include "engine/core/wire.h"
#include "io/rows/stored_fields.h"

namespace keyfold {
namespace {

bool is_placeholder_text(JsonValue value) {
  static constexpr std::array<std::string_view, 5> kSpellings{
      kPlaceholder,
      "X19kZWJleml1bV91bmF2YWlsYWJsZV92YWx1ZQ==",                            // bytea
      "5f5f646562657a69756d5f756e617661696c61626c655f76616c7565",            // bytea as hex
      "b68a35a7-17ad-35b3-af2a-ae46edb4545a",                                // in a uuid array
      R"({"__debezium_unavailable_value":"__debezium_unavailable_value"})",  // hstore as JSON
  };
  return value.raw().size() > kPlaceholder.size() &&
         std::ranges::any_of(kSpellings, [value](std::string_view each) { return value.equals(each); });
}

// Arrays of integers and dates get the placeholder's bytes.
bool spells_placeholder(JsonValue array) {
  std::size_t count = 0;
  for (const JsonValue element : array.elements()) {
    if (count == kPlaceholder.size() || element.raw() != std::to_string(static_cast<int>(kPlaceholder[count++])))
      return false;
  }
  return count == kPlaceholder.size();
}

// The row is flat, its layout holds none, and what varies is too short.
bool is_too_plain_for_placeholders(JsonValue row) {
  constexpr std::uint32_t kSuspectField = ~std::uint32_t{0};  // No FieldPath gets that number.
  const auto find_suspect = [row] {
    for (const auto [name, value] : row.members()) {
      if (value.is_array() || value.is_object() || is_placeholder(value)) return value;
    }
    return JsonValue();
  };
  return std::ranges::all_of(row.varying_sizes(), [](std::uint32_t size) { return size <= kPlaceholder.size(); }) &&
         !row.remembering(kSuspectField, find_suspect);
}

// A stored row has lost its whitespace, and a Kafka key may escape other characters.
bool is_equal(JsonValue left, JsonValue right) {
  return left.raw() == right.raw() || digest_of_value(left) == digest_of_value(right);
}

}  // namespace

bool is_placeholder(JsonValue value) {
  if (value.is_string()) return is_placeholder_text(value);
  if (value.is_object()) return !value.members().empty() && (*value.members()).name.equals(kPlaceholder);
  if (value.elements().empty()) return false;
  const JsonValue first = *value.elements();
  return first.is_number() ? spells_placeholder(value) : is_placeholder(first);
}

bool has_placeholder(JsonValue row) {
  if (row.layout() != 0 && is_too_plain_for_placeholders(row)) return false;
  for (const auto [name, value] : row.members()) {
    if ((value.is_string() || value.is_array() || value.is_object()) && is_placeholder(value)) return true;
  }
  return false;
}

bool may_be_filler(JsonValue value) {
  static constexpr auto kZeros =
      std::to_array<std::string_view>({"false", "[]", "{}", R"("{}")", R"("AA==")", R"("1970-01-01T00:00:00Z")",
                                       R"("1970-01-01T00:00:00.000000Z")", R"("00:00:00Z")",
                                       // The same, decoded.
                                       R"("1970-01-01")", R"("1970-01-01T00:00:00")", R"("1970-01-01T00:00:00+00:00")",
                                       R"("00:00:00")", R"("00:00:00+00")", R"("\\x")"});
  if (value.is_null_or_missing()) return true;
  const std::string_view raw = value.raw();
  constexpr std::size_t kMaxZeroBytes = 64;
  // An empty string, and zero as a number, a decimal or a uuid.
  return (raw.size() <= kMaxZeroBytes && raw.find_first_not_of("\"0.-") == std::string_view::npos) ||
         std::ranges::count(kZeros, raw) > 0 || is_placeholder(value);
}

Likeness compare_old_row(JsonValue old_row, JsonValue row) {
  Likeness likeness = Likeness::kSame;
  std::string scratch;
  for (const auto [name, value] : row.members()) {
    const JsonValue old_value = old_row[name.text(scratch)];
    if (!old_value) {
      if (!value.is_null()) likeness = std::max(likeness, Likeness::kAgrees);
    } else if (!is_equal(old_value, value) && !is_placeholder(old_value) && !is_placeholder(value)) {
      likeness = std::max(likeness, may_be_filler(old_value) ? Likeness::kUnclear : Likeness::kOther);
    }
  }
  return likeness;
}

Digest identity_of(JsonValue example, JsonValue row) {
  ByteBuffer values;
  std::string scratch;
  for (const auto [name, ignored] : example.members()) {
    const JsonValue value = row[name.text(scratch)];
    if (!value) return {};
    put_digest(values, digest_of_value(value));
  }
  return digest_of(values.view());
}

}  // namespace keyfold
