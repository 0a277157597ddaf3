#include "io/rows/json_row_patcher.h"

#include "io/json/json_text.h"
#include "io/rows/old_row.h"

namespace keyfold {
namespace {

void append_member(ByteBuffer& out, JsonValue name, JsonValue value) {
  out.append(out.empty() ? '{' : ',');
  JsonValue::Member{name, value}.append_minified(out);
}

void fill_gaps(ByteBuffer& out, JsonValue partial, JsonValue stored) {
  std::string scratch;
  for (const auto [name, value] : partial.members()) {
    if (const JsonValue kept = value.raw() == kGap ? stored[name.text(scratch)] : value) append_member(out, name, kept);
  }
}

// Whether the update names every stored field, in order, as nearly all do.
bool covers(JsonValue partial, JsonValue stored) {
  auto given = partial.members();
  for (const auto [name, value] : stored.members()) {
    while (!given.empty() && (*given).name.raw() != name.raw()) ++given;
    if (given.empty()) return false;
  }
  return true;
}

// In the stored order, with fields that are new at the end.
void fill_omitted(ByteBuffer& out, JsonValue partial, JsonValue stored) {
  std::string scratch;
  for (const auto [name, value] : stored.members()) {
    const JsonValue given = partial[name.text(scratch)];
    append_member(out, name, given ? given : value);
  }
  for (const auto [name, value] : partial.members()) {
    if (!stored[name.text(scratch)]) append_member(out, name, value);
  }
}

}  // namespace

bool fill_placeholders(ByteBuffer& out, JsonValue partial, JsonValue stored, bool is_old_row) {
  bool is_whole = true;
  std::string scratch;
  for (const auto [name, value] : partial.members()) {
    const JsonValue kept = is_placeholder(value) ? stored[name.text(scratch)] : JsonValue();
    const JsonValue filled = kept && !(is_old_row && may_be_filler(kept)) ? kept : value;
    is_whole = is_whole && !is_placeholder(filled);
    append_member(out, name, filled);
  }
  return is_whole;
}

JsonRowPatcher::JsonRowPatcher(const std::vector<TableSpec>& tables, std::uint32_t worker_count)
    : tools_(worker_count) {
  for (Tools& tools : tools_) {
    for (std::uint32_t table = 0; table < tables.size(); ++table) tools.shapers.emplace_back(tables[table], table);
  }
}

CompletedRow JsonRowPatcher::complete(std::uint32_t worker, std::uint32_t table, PartialRow kind, const Row& partial,
                                      const Row& stored, bool is_old_row) {
  if (!stored && kind == PartialRow::kOmitsFields) return {partial.share()};
  Tools& tools = tools_[worker];
  const JsonValue given = tools.partial_parser.parse_or_throw(partial.part_or_value(kOriginalPart));
  const JsonValue kept = stored ? tools.stored_parser.parse_or_throw(stored.part_or_value(kOriginalPart)) : JsonValue();
  tools.merged.clear();
  bool has_placeholders = false;
  if (kind == PartialRow::kHasPlaceholders) {
    has_placeholders = !fill_placeholders(tools.merged, given, kept, is_old_row);
  } else if (kind == PartialRow::kHasGaps) {
    fill_gaps(tools.merged, given, kept);
  } else if (covers(given, kept)) {
    return {partial.share()};
  } else {
    fill_omitted(tools.merged, given, kept);
  }
  tools.merged.append('}');
  const JsonValue merged = tools.partial_parser.parse_or_throw(tools.merged.view());
  return {tools.shapers[table].shape_again(merged, partial.key(), tools.stored_parser), has_placeholders};
}

Likeness JsonRowPatcher::compare(std::uint32_t worker, std::string_view old_row, const Row& stored) {
  Tools& tools = tools_[worker];
  return compare_old_row(tools.partial_parser.parse_or_throw(old_row),
                         tools.stored_parser.parse_or_throw(stored.part_or_value(kOriginalPart)));
}

Digest JsonRowPatcher::identify(std::uint32_t worker, std::string_view example, const Row& stored) {
  Tools& tools = tools_[worker];
  return identity_of(tools.partial_parser.parse_or_throw(example),
                     tools.stored_parser.parse_or_throw(stored.part_or_value(kOriginalPart)));
}

}  // namespace keyfold
