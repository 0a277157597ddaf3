#include "io/rows/row_placer.h"

#include "engine/program.h"
#include "io/json/json_text.h"

namespace keyfold {
namespace {

bool may_be_literal(std::string_view text) {
  return text == "true" || text == "false" ||
         (!text.empty() && text.find_first_not_of("0123456789+-.eE") == std::string_view::npos);
}

}  // namespace

RowPlacer::RowPlacer(const TableSpec& spec) : share_(spec.share), is_left_out_(spec.scans.size()) {
  for (const RowPlacement& placement : share_.placements) {
    Use& use =
        uses_.emplace_back(Use{&placement, placement.make_encoder ? placement.make_encoder() : nullptr, nullptr});
    if (placement.scan && !spec.scans[*placement.scan].view_key.is_own_key)
      use.scanner = spec.scans[*placement.scan].view_key.make_scanner();
  }
}

bool RowPlacer::place(JsonValue row, const RowKey& key) {
  bool is_needed = !share_.hides_others;
  for (const Use& use : uses_) {
    const bool is_ours = needs(use, row, key);
    if (const std::optional<std::size_t> scan = use.placement->scan) is_left_out_[*scan] = !is_ours;
    is_needed = is_needed || is_ours;
  }
  return is_needed;
}

bool RowPlacer::needs(const Use& use, JsonValue row, const RowKey& key) {
  key_.clear();
  if (!use.placement->fields.empty()) return owns_any_spelling(use, row, 0);
  if (!use.scanner) return owns(use, key.key());
  std::size_t end = 0;
  use.scanner->scan({row, {}, key.key(), key.values()}, key_, &end);
  return key_.empty() || is_fault(key_.view()) || owns(use, key_in_match(key_.view()));
}

// A join matches 7 with "7", and those are two keys in JSON.
bool RowPlacer::owns_any_spelling(const Use& use, JsonValue row, std::size_t field) {
  const RowPlacement& placement = *use.placement;
  if (!placement.view_key) return true;
  if (field == placement.fields.size()) {
    key_.append('}');
    return owns(use, {key_.view(), true});
  }
  const JsonValue value = placement.fields[field].find(row);
  // It matches nothing, but one slice keeps it for a later pipeline.
  if (!value.has_text()) return share_.slice.index == 0;
  if (placement.view_key->format == KeyFormat::kText) return owns(use, {value.text(scratch_), false});

  key_.append(placement.view_key->prefixes[field]);
  const std::size_t size = key_.size();
  if (placement.has_typed_fields ? !value.is_string() : may_be_literal(value.text(scratch_))) {
    key_.append(value.text(scratch_));
    if (owns_any_spelling(use, row, field + 1)) return true;
    if (placement.has_typed_fields) return false;
    key_.truncate(size);
  }
  append_quoted(key_, value.text(scratch_));
  return owns_any_spelling(use, row, field + 1);
}

bool RowPlacer::owns(const Use& use, Key key) const {
  return share_.slice.owns_key(key, use.placement->partition_count, use.encoder.get());
}

}  // namespace keyfold
