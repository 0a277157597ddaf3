#include "runner/migration/translator.h"

#include <fmt/core.h>

#include "engine/stages/saved_forms.h"
#include "engine/stages/shadowed_rows.h"
#include "io/errors.h"
#include "io/json/json_text.h"
#include "io/rows/stored_fields.h"

namespace keyfold {

StateTranslator::StateTranslator(const StateMoves& moves, std::vector<TableSpec> tables, const Plan& plan,
                                 OnBlock on_block)
    : moves_(moves), tables_(std::move(tables)), plan_(plan), on_block_(std::move(on_block)) {
  for (TableSpec& table : tables_) {
    table.sightings.reset();  // A stored row shows nothing of the fields that it has lost.
    shapers_.emplace_back(table, shapers_.size());
  }
}

void StateTranslator::take(std::string_view block) {
  WireReader entries(block);
  const Owner owner = Owner::of(entries.number());
  if (owner.kind == Owner::Kind::kTable) {
    take_table(moves_.tables.at(owner.index), entries);
  } else if (owner.kind == Owner::Kind::kView) {
    renumber(owner.kind, moves_.views.at(owner.index), entries);
  } else if (owner.kind != Owner::Kind::kReplays) {
    renumber(owner.kind, moves_.tables.at(owner.index).number, entries);
  } else if (const StateMoves::Number source = moves_.sources.at(owner.index)) {
    take_replays(*source, entries);
  }
}

void StateTranslator::renumber(Owner::Kind kind, StateMoves::Number number, const WireReader& rest) const {
  if (!number) return;
  ByteBuffer block;
  put_number(block, Owner{kind, *number}.number());
  block.append(rest.rest());
  on_block_(block.view());
}

void StateTranslator::take_replays(std::uint32_t source, const WireReader& entries) {
  BlockWriter block({Owner::Kind::kReplays, source});
  for_each_saved_entry(entries, [&](std::string_view key, std::string_view payload) {
    WireReader names(key);
    const StateMoves::Number table = moves_.tables.at(names.number()).number;
    if (!table) return;
    payload_.clear();
    put_number(payload_, *table);
    payload_.append(names.rest());
    block.add(payload_.view(), payload);
  });
  block.flush(on_block_);
}

// A feed's entry is both a row and a ledger's entry, and either may go on without the other.
void StateTranslator::take_table(const StateMoves::Table& move, const WireReader& entries) {
  const bool is_whole = move.number && move.way == StateMoves::Way::kWhole;
  BlockWriter rows({is_whole ? Owner::Kind::kTable : Owner::Kind::kRows, move.number.value_or(0)});
  BlockWriter sent({Owner::Kind::kView, move.view_of_feed.value_or(0)});
  for_each_saved_entry(entries, [&](std::string_view key, std::string_view payload) {
    payload_.clear();
    WireReader fields(payload);
    if (move.is_feed && !is_whole) {
      move_feed_entry(move, key, fields, sent);
    } else if (move.number && !payload.empty()) {
      move_holders(move, fields);
      move.is_feed ? payload_.append(fields.rest()) : move_row(move, key, fields);
    }
    rows.add(key, payload_.view());
  });
  if (move.number) rows.flush(on_block_);
  if (move.view_of_feed) sent.flush(on_block_);
}

bool StateTranslator::move_holders(const StateMoves::Table& move, WireReader& fields) {
  const std::string_view bits = fields.raw((move.holders.size() + 7) / 8);
  std::string moved(move.number ? (plan_.tables[*move.number].sources.size() + 7) / 8 : 0, '\0');
  for (std::size_t old = 0; old < move.holders.size() && move.number; ++old) {
    if (const StateMoves::Number bit = move.holders[old]; bit && ((bits[old / 8] >> (old % 8)) & 1) != 0)
      moved[*bit / 8] = static_cast<char>(moved[*bit / 8] | (1 << (*bit % 8)));
  }
  payload_.append(moved);
  return bits.find_first_not_of('\0') != std::string_view::npos;
}

void StateTranslator::move_feed_entry(const StateMoves::Table& move, std::string_view key, WireReader fields,
                                      BlockWriter& sent) {
  if (fields.empty()) return sent.add(key, {});
  const bool is_held = move_holders(move, fields);
  const SavedFeedEntry entry = SavedFeedEntry::read(fields);
  ByteBuffer ledger_entry;
  if (entry.sent != Digest{}) SavedSent{entry.key_is_json, !is_held && !entry.is_pending, entry.sent}.put(ledger_entry);
  sent.add(key, ledger_entry.view());
  if (move.number && entry.has_row) {
    move_parts(move, {key, entry.key_is_json}, fields, nullptr);
  } else {
    payload_.clear();
  }
}

void StateTranslator::move_row(const StateMoves::Table& move, std::string_view key_bytes, WireReader fields) {
  const std::uint64_t flags = fields.number();
  const Key key{key_bytes, (flags & kRowKeyIsJson) != 0};
  ByteBuffer moved_shadow;
  if ((flags & kRowHasShadow) != 0) {
    Shadow shadow = read_shadow(fields, key);
    for (Row& row : shadow.rows) row = reshape(move, std::move(row));
    if (const StateMoves::Number source = moves_.sources.at(shadow.source)) {
      shadow.source = *source;
      put_shadow(moved_shadow, shadow);
    }
  }
  move_parts(move, key, fields, moved_shadow.empty() ? nullptr : &moved_shadow);
}

void StateTranslator::move_parts(const StateMoves::Table& move, Key key, WireReader fields, const ByteBuffer* shadow) {
  const Row row = reshape(move, read_row_parts(fields, key, parts_));
  if (!row) return payload_.clear();
  put_number(payload_, (key.is_json ? kRowKeyIsJson : 0) | (shadow != nullptr ? kRowHasShadow : 0));
  if (shadow != nullptr) payload_.append(shadow->view());
  put_row_parts(payload_, row);
}

Row StateTranslator::reshape(const StateMoves::Table& move, Row row) {
  if (move.way != StateMoves::Way::kReshaped) return row;
  RowShaper& shaper = shapers_[move.number.value_or(0)];
  const TableSpec& spec = shaper.spec();
  std::string_view text = move.keeps_original ? row.part_or_value(kOriginalPart) : row.value();
  if (text.empty()) {
    std::vector<std::string_view> hidden(spec.part_count());
    hidden[kKeyPart] = row.key().bytes;
    if (spec.keeps_original) hidden[kOriginalPart] = "{}";
    return spec.keeps_hidden_rows ? Row(hidden, row.key().is_json) : Row();
  }
  try {
    if (!move.keeps_original && !row.part(kOriginalPart).empty()) {
      merged_.clear();
      merge_needed_fields(merged_, parser_.parse_or_throw(text), row.part(kOriginalPart));
      text = merged_.view();
    }
    Row shaped = shaper.shape_again(parser_.parse_or_throw(text), row.key(), key_parser_);
    return shaped.is_visible() || spec.keeps_hidden_rows ? std::move(shaped) : Row();
  } catch (const BadRecord& error) {
    throw RefusedState(fmt::format("the stored row {} of table '{}' does not fit the pipeline: {}",
                                   excerpt(row.key().bytes), spec.name, error.what()));
  }
}

}  // namespace keyfold
