#include "io/rows/row_shaper.h"

#include <fmt/core.h>

#include <algorithm>

#include "io/errors.h"
#include "io/json/json_text.h"
#include "io/json/sort_key.h"
#include "io/rows/stored_fields.h"

namespace keyfold {
namespace {

bool is_one_of(JsonValue name, const std::vector<std::string>& names) {
  return std::ranges::any_of(names, [name](const std::string& other) { return name.equals(other); });
}

bool has_any_field(JsonValue row, const std::vector<FieldPath>& fields) {
  return std::ranges::any_of(fields, [row](const FieldPath& field) { return static_cast<bool>(field.find(row)); });
}

void check_size(const RowKey& key, std::size_t value_size, std::size_t limit_bytes) {
  if (key.bytes().size() + value_size > limit_bytes)
    throw BadRecord(describe_too_large(key.bytes(), value_size, limit_bytes));
}

}  // namespace

void reject_non_object(JsonValue row, std::string_view what) {
  throw BadRecord(fmt::format("{} must be an object, but this is {}", what, row.kind_name()));
}

RowShaper::RowShaper(const TableSpec& spec, std::uint32_t table)
    : spec_(spec), table_(table), part_ends_(spec.part_count()) {
  for (const ScanSpec& scan : spec.scans) scanners_.push_back(scan.make_scanner());
  if (spec.newest_by || spec.time) stamps_ = std::make_unique<StampReader>(spec);
  if (!spec.share.placements.empty()) placer_ = std::make_unique<RowPlacer>(spec);
}

void RowShaper::put(JsonValue row, ChunkBuilder& out) {
  require_object(row);
  read_key(row);
  put(row, key_, out);
}

void RowShaper::put(JsonValue original, const RowKey& key, ChunkBuilder& out) {
  const JsonValue anywhere = shown(original);
  const ChunkBuilder::Stamping stamping(
      out, stamp_of(original, anywhere ? StampReader::Subject::kRow : StampReader::Subject::kHiddenRow, out));
  const JsonValue row = placed(anywhere, key);
  if ((!row && !spec_.keeps_hidden_rows) || is_dropped(anywhere, row)) {
    out.erase(table_, key.bytes());
  } else if (out.is_plain_feed(table_) && !out.keeps_feed_rows()) {
    put_to_feed(row, key, out);
  } else {
    Row shaped = shape(original, key, row);
    if (out.is_plain_feed(table_)) check_size(key, out.body_in_feed(table_, shaped).size(), out.max_row_bytes(table_));
    out.put(table_, std::move(shaped));
  }
}

void RowShaper::put_to_feed(JsonValue row, const RowKey& key, ChunkBuilder& out) {
  part_bytes_.clear();
  const bool is_in_place = row && is_sent_as_written(row);
  if (row && !is_in_place) append_value(part_bytes_, row, {});
  std::string_view value = is_in_place ? row.raw() : part_bytes_.view();
  if (row && !scanners_.empty()) {
    const std::size_t value_end = part_ends_[kValuePart] = part_bytes_.size();
    append_scans(row, key, is_in_place, &part_ends_[kFirstJoinPart]);
    value = part_bytes_.view(value_end);
    if (value.empty() && !spec_.keeps_hidden_rows) {
      out.erase(table_, key.bytes());
      return;
    }
  }
  check_size(key, value.size(), out.max_row_bytes(table_));
  out.put_value(table_, key.key(), value);
}

void RowShaper::erase(JsonValue row, ChunkBuilder& out) {
  if (!default_key_) require_object(row);
  read_key(row);
  const ChunkBuilder::Stamping stamping(out, stamp_of(row, StampReader::Subject::kDelete, out));
  out.erase(table_, key_.bytes());
}

const Stamp* RowShaper::stamp_of(JsonValue row, ChunkBuilder& out) {
  if (!stamps_) return nullptr;
  // Only a row that lacks a field needs to be filtered twice.
  const auto lacks = [row](const std::optional<FieldPath>& path) {
    return path && path->find(row).is_null_or_missing();
  };
  const bool is_excused = (lacks(spec_.newest_by) || lacks(spec_.time)) && !shown(row);
  return stamp_of(row, is_excused ? StampReader::Subject::kHiddenRow : StampReader::Subject::kRow, out);
}

std::string_view RowShaper::key_of(JsonValue row) {
  read_key(row);
  return key_.bytes();
}

std::optional<std::string_view> RowShaper::old_key_in(JsonValue row) {
  return row.is_object() && old_key_.try_read(row, spec_.key) ? std::optional(old_key_.bytes()) : std::nullopt;
}

Row RowShaper::shape(JsonValue row) {
  read_key(row);
  const JsonValue anywhere = shown(row);
  const JsonValue own = placed(anywhere, key_);
  return is_dropped(anywhere, own) ? Row() : shape(row, key_, own);
}

Row RowShaper::shape(JsonValue original, const RowKey& key, JsonValue row) {
  const bool is_visible = static_cast<bool>(row);
  const bool is_value_in_place = is_visible && is_sent_as_written(row);
  part_bytes_.clear();
  std::size_t* end = &part_ends_[kValuePart];
  if (is_visible && !is_value_in_place) append_value(part_bytes_, row, {});
  *end++ = part_bytes_.size();
  if (spec_.keeps_original || spec_.keeps_needed) append_original(original, row);
  *end++ = part_bytes_.size();
  for (const PartSpec& part : spec_.parts) {
    if (is_visible) append_part(part, row, key);
    *end++ = part_bytes_.size();
  }
  if (!scanners_.empty()) append_scans(row, key, is_value_in_place, end);
  const std::string_view value = !is_value_in_place ? "" : spec_.keeps_value ? row.raw() : "{}";
  return {{key.bytes(), key.key().is_json}, value, part_bytes_.view(), std::span(part_ends_).subspan(kValuePart)};
}

void RowShaper::append_original(JsonValue original, JsonValue row) {
  if (!spec_.keeps_original) {
    if (row) append_needed_fields(part_bytes_, row, spec_);
  } else if (spec_.transform || (!row && !is_projected())) {
    original.append_minified(part_bytes_);
  } else if (!row || !spec_.needed_fields.empty() || spec_.masks_hidden) {
    append_stored_row(part_bytes_, original, spec_);
  }
}

Row RowShaper::shape_again(JsonValue row, Key key, JsonParser& parser) {
  default_key_ = {};
  // A key that is not the row's own came from a Kafka record.
  if (!key_.try_read(row, spec_.key) || key_.bytes() != key.bytes) {
    quoted_key_ = key.is_json ? std::string(key.bytes) : json_quoted(key.bytes);
    key_.take(parser.parse_or_throw(quoted_key_));
  }
  return shape(row, key_, placed(shown(row), key_));
}

void RowShaper::append_scans(JsonValue row, const RowKey& key, bool is_value_in_place, std::size_t* end) {
  if (!row) {
    std::fill(end, part_ends_.data() + part_ends_.size(), part_bytes_.size());
    return;
  }
  // The buffer that it is in is about to grow.
  if (!is_value_in_place) scanned_value_ = part_bytes_.view(0, part_ends_[kValuePart]);
  const ScannedRow scanned{row, is_value_in_place ? row.raw() : scanned_value_, key.key(), key.values()};
  for (std::size_t scan = 0; scan < scanners_.size(); end += spec_.scans[scan++].part_count) {
    if (placer_ && placer_->is_left_out_of(scan)) {
      std::fill_n(end, spec_.scans[scan].part_count, part_bytes_.size());
    } else {
      scanners_[scan]->scan(scanned, part_bytes_, end);
    }
  }
}

bool RowShaper::erase_by_key(JsonValue key, ChunkBuilder& out) {
  if (default_key_) {
    read_key({});
  } else if (key.has_text() && spec_.key.format == KeyFormat::kText) {
    key_.take(key);
  } else if (!key_.try_read(key, spec_.key)) {
    return false;
  }
  out.erase(table_, key_.bytes());
  return true;
}

void RowShaper::read_key(JsonValue row) {
  if (!default_key_) {
    key_.read(row, spec_.key);
    return;
  }
  key_.take(default_key_);
  if (spec_.key.format == KeyFormat::kText && key_.values().size() == 1) key_.take(key_.values().front());
}

JsonValue RowShaper::shown(JsonValue original) {
  const JsonValue row = spec_.transform ? transform(original) : original;
  lookout_.look_at(row);
  const bool is_filtered = !spec_.where.empty() || !spec_.where_not.empty() || !spec_.where_null.empty();
  return !is_filtered || (row && qualifies(row)) ? row : JsonValue();
}

JsonValue RowShaper::transform(JsonValue row) {
  if (!transformed_parser_) transformed_parser_ = std::make_unique<JsonParser>();
  try {
    std::optional<std::string> text = spec_.transform(row.raw());
    if (!text) return {};
    transformed_ = std::move(*text);
    const JsonValue result = transformed_parser_->parse_or_throw(transformed_);
    require_object(result, "its result");
    return result;
  } catch (const std::bad_alloc&) {
    throw;
  } catch (const std::exception& error) {
    throw BadRecord(fmt::format("in the transform of table {}: {}", spec_.name, error.what()));
  }
}

bool RowShaper::qualifies(JsonValue row) {
  const auto matches_row = [&](const Filter& filter) { return matches(row, filter); };
  return std::ranges::all_of(spec_.where, matches_row) && std::ranges::none_of(spec_.where_not, matches_row) &&
         std::ranges::all_of(spec_.where_null,
                             [row](const FieldPath& path) { return path.find(row).is_null_or_missing(); });
}

bool RowShaper::matches(JsonValue row, const Filter& filter) {
  const JsonValue value = filter.path.find(row);
  return value.has_text() && std::ranges::find(filter.values, value.text(scratch_)) != filter.values.end();
}

void RowShaper::append_value(ByteBuffer& out, JsonValue row, const std::vector<std::string>& replaced) const {
  if (!is_projected() && replaced.empty()) {
    row.append_minified(out);
    return;
  }
  char separator = '{';
  for (const JsonValue::Member member : row.members()) {
    const bool is_kept = spec_.keep ? is_one_of(member.name, *spec_.keep) : !is_one_of(member.name, spec_.drop);
    if (!is_kept || is_one_of(member.name, replaced)) continue;
    out.append(std::exchange(separator, ','));
    member.append_minified(out);
  }
  out.append(separator == '{' ? "{}" : "}");
}

void RowShaper::append_part(const PartSpec& part, JsonValue row, const RowKey& key) {
  switch (part.kind) {
    case PartSpec::Kind::kMatch:
      append_match(part.paths, row);
      break;
    case PartSpec::Kind::kSort:
      for (const FieldPath& path : part.paths) append_sort_key(part_bytes_, path.find(row));
      for (const JsonValue value : key.values()) append_sort_key(part_bytes_, value);
      break;
    case PartSpec::Kind::kBody:
      if (has_any_field(row, part.paths)) append_value(part_bytes_, row, part.names);
      break;
  }
}

// Each text is preceded by a byte that UTF-8 never holds, so no two lists of texts look alike.
void RowShaper::append_match(const std::vector<FieldPath>& paths, JsonValue row) {
  constexpr std::size_t kMaxMatchBytes = 256;
  const std::size_t begin = part_bytes_.size();
  for (const FieldPath& path : paths) {
    const JsonValue value = path.find(row);
    if (!value.has_text()) {
      part_bytes_.truncate(begin);
      return;
    }
    part_bytes_.append('\xFF');
    if (const auto rule = std::ranges::find(spec_.match_rules, path, &MatchRule::path);
        rule != spec_.match_rules.end()) {
      rule->append(part_bytes_, value.text(scratch_));
    } else {
      part_bytes_.append(value.text(scratch_));
    }
  }
  if (part_bytes_.size() - begin > kMaxMatchBytes) {
    const Digest digest = digest_of(part_bytes_.view(begin));
    part_bytes_.truncate(begin);
    part_bytes_.append('\xFE');
    part_bytes_.append({reinterpret_cast<const char*>(&digest), sizeof digest});
  }
}

std::string describe_too_large(std::string_view key, std::size_t value_size, std::size_t limit_bytes) {
  return fmt::format(
      "the record for key {} is too large: {} bytes, where {} can be sent; raise the topic's max.message.bytes (and "
      "the producer's message.max.bytes, if you set it), or drop fields",
      excerpt(key, 200), key.size() + value_size, limit_bytes);
}

}  // namespace keyfold
