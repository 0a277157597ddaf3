#include "runner/migration/positions.h"

#include <algorithm>

#include "io/files/file_mark.h"
#include "io/kafka/topic_position.h"
#include "io/postgres/position.h"

namespace keyfold {

bool has_typed_rows(const SourcePlan& source, std::string_view position) {
  if (source.database || !source.sql.empty()) return false;
  if (source.decode.decodes.value_or(false) || source.decode.schemas) return true;
  if (source.files.empty()) return false;
  return source.url || std::ranges::any_of(decode_ledger(position), [](const FileMark& mark) {
           return mark.state.framing == Framing::kCsv || mark.state.framing == Framing::kAvro;
         });
}

OldTables rewind_topics(const SourcePlan& source, std::string& position, const OldTables& lost, bool wants_ignored) {
  TopicPositions topics = decode_topic_positions(position);
  OldTables fed;
  std::erase_if(topics, [&](const auto& entry) {
    const auto& [name, topic] = entry;
    const bool is_rewound =
        std::ranges::any_of(topic.tables, [&](std::uint32_t table) { return lost.contains(table); }) ||
        (wants_ignored && topic.has_ignored_rows) ||
        (!source.selection().matches(name) && name != source.decode.transaction_topic);
    if (is_rewound) fed.insert(topic.tables.begin(), topic.tables.end());
    return is_rewound;
  });
  position = encode_topic_positions(topics).bytes;
  return fed;
}

std::string renumber_topics(std::string_view position, const StateMoves& moves) {
  TopicPositions topics = decode_topic_positions(position);
  for (auto& [name, topic] : topics) {
    for (const std::uint32_t table : std::exchange(topic.tables, {})) {
      const StateMoves::Number number = moves.tables.at(table).number;
      if (number) topic.tables.insert(*number);
      topic.has_ignored_rows = topic.has_ignored_rows || !number;
    }
  }
  return encode_topic_positions(topics).bytes;
}

std::string renumber_shapes(const PgDatabase& database, std::string_view position, const StateMoves& moves,
                            std::set<std::uint32_t>& altered) {
  if (position.empty()) return {};
  PgPosition saved = decode_pg_position(position);
  for (auto& [old_number, shape] : std::exchange(saved.shapes, {})) {
    const StateMoves::Table& move = moves.tables.at(old_number);
    if (!move.number) continue;
    if (const PgTable* table = database.find_table(*move.number)) {
      if (move.way == StateMoves::Way::kReshaped) shape.matching = table->shape.matching;
      if (shape.layout == table->shape.layout) shape.named_columns = table->shape.named_columns;
      if (shape != table->shape) altered.insert(*move.number);
    }
    saved.shapes[*move.number] = std::move(shape);
  }
  return encode_pg_position(saved);
}

}  // namespace keyfold
