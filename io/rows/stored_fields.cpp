#include "io/rows/stored_fields.h"

#include <absl/strings/escaping.h>

#include "engine/core/wire.h"
#include "io/rows/json_row_patcher.h"
#include "io/rows/named_fields.h"
#include "io/rows/old_row.h"

namespace keyfold {
namespace {

// A mask is a string of this, and then a digest in hexadecimal.
constexpr std::string_view kMaskStart = R"("\/#)";

bool is_mask(JsonValue value) {
  return value.raw().size() == kMaskStart.size() + (2 * sizeof(Digest)) + 1 && value.raw().starts_with(kMaskStart);
}

void append_mask(ByteBuffer& out, JsonValue value) {
  const Digest digest = digest_of_value(value);
  out.append(kMaskStart);
  out.append(absl::BytesToHexString({reinterpret_cast<const char*>(&digest), sizeof digest}));
  out.append('"');
}

bool is_listed(JsonValue name, const std::vector<std::string>& names) {
  return std::ranges::any_of(names, [name](const std::string& other) { return name.equals(other); });
}

bool is_shown(JsonValue name, const TableSpec& table) {
  return table.keep ? is_listed(name, *table.keep) : !is_listed(name, table.drop);
}

}  // namespace

std::vector<std::string> find_needed_fields(const TableSpec& table, bool is_key_settled) {
  std::vector<std::string> names = table.identity;
  for (const NamedField& field : named_fields(table)) {
    if (field.setting != "drop" && field.setting != "a query") names.push_back(field.path.first_name());
  }
  for (const FieldPath& field : table.key.fields) {
    if (is_key_settled || !table.has_default_key()) names.push_back(field.first_name());
  }
  std::erase_if(names, [&table](const std::string& name) { return !table.hides(name); });
  std::ranges::sort(names);
  names.erase(std::ranges::unique(names).begin(), names.end());
  return names;
}

void append_stored_row(ByteBuffer& out, JsonValue row, const TableSpec& table) {
  char separator = '{';
  for (const JsonValue::Member member : row.members()) {
    const bool is_stored = is_shown(member.name, table) || is_listed(member.name, table.needed_fields);
    if (!is_stored && !table.masks_hidden) continue;
    out.append(std::exchange(separator, ','));
    // What may mean nothing must stay recognisable.
    if (is_stored || may_be_filler(member.value) || member.value.raw() == kGap) {
      member.append_minified(out);
    } else {
      out.append(member.name.raw());
      out.append(':');
      append_mask(out, member.value);
    }
  }
  out.append(separator == '{' ? "{}" : "}");
}

void append_needed_fields(ByteBuffer& out, JsonValue row, const TableSpec& table) {
  std::size_t shown_count = 0;
  for (const JsonValue::Member member : row.members()) {
    if (is_listed(member.name, table.needed_fields)) {
      put_number(out, shown_count);
      member.append_minified(out);
      out.append('\0');
    } else if (is_shown(member.name, table)) {
      ++shown_count;
    }
  }
}

void merge_needed_fields(ByteBuffer& out, JsonValue value, std::string_view needed) {
  char separator = '{';
  std::size_t shown_count = 0;
  WireReader in(needed);
  const auto append_due = [&] {
    while (!in.empty() && WireReader(in).number() <= shown_count) {
      in.number();
      out.append(std::exchange(separator, ','));
      out.append(in.raw(in.rest().find('\0')));
      in.raw(1);
    }
  };
  for (const JsonValue::Member member : value.members()) {
    append_due();
    out.append(std::exchange(separator, ','));
    member.append_minified(out);
    ++shown_count;
  }
  append_due();
  out.append(separator == '{' ? "{}" : "}");
}

Digest digest_of_value(JsonValue value) {
  if (is_mask(value)) {
    Digest digest;
    const std::string_view digits = value.raw().substr(kMaskStart.size(), 2 * sizeof digest);
    absl::HexStringToBytes({digits.data(), digits.size()}).copy(reinterpret_cast<char*>(&digest), sizeof digest);
    return digest;
  }
  std::string scratch;
  if (value.is_string()) {
    const Digest digest = digest_of(value.text(scratch));
    return {digest.low, ~digest.high};  // So that "1" is not 1.
  }
  if (value.is_minified()) return digest_of(value.raw());
  ByteBuffer text;
  value.append_minified(text);
  return digest_of(text.view());
}

}  // namespace keyfold
