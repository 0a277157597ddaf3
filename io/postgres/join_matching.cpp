#include "io/postgres/join_matching.h"

#include <fmt/core.h>

#include <algorithm>

namespace keyfold {
namespace {

constexpr std::uint32_t kCharOid = 1042;
constexpr std::uint32_t kVarcharOid = 1043;
constexpr std::uint32_t kDateOid = 1082;
constexpr std::uint32_t kNumericOid = 1700;

const PgTable* table_of(const JoinField& field, const std::vector<PgTable>& tables) {
  const auto table = std::ranges::find(tables, field.table, [](const PgTable& each) { return each.relation.table; });
  return table == tables.end() ? nullptr : &*table;
}

// Null if the catalog does not say what the field holds.
const PgColumn* column_of(const JoinField& field, const std::vector<PgTable>& tables) {
  const PgTable* table = table_of(field, tables);
  if (table == nullptr || !field.is_from_here || field.path.is_nested()) return nullptr;
  return table->find_column(field.path.first_name());
}

// The form that a column can be brought to. Integers, floats and text are in theirs already.
MatchForm form_of(const PgColumn& column) {
  if (column.type.is_citext) return MatchForm::kCaseless;
  if (column.type.oid == kNumericOid) return MatchForm::kNumber;
  if (column.type.oid == kCharOid || column.type.oid == kVarcharOid) return MatchForm::kUnpadded;
  return column.type.kind == PgType::Kind::kTimestamp ? MatchForm::kInstant : MatchForm::kText;
}

// How many decimals all of a number column's values have, or -1 if that varies.
int decimals_of(const PgColumn& column) {
  constexpr int kHeaderBytes = 4;
  constexpr std::uint32_t kLastIntegerOid = 23;
  if (column.type.oid != kNumericOid) return column.type.oid <= kLastIntegerOid ? 0 : -1;
  return column.modifier < 0 ? -1 : (column.modifier - kHeaderBytes) & 0xFFFF;
}

// The form that `one` needs, if any, to be compared with `other`.
MatchForm form_against(const PgColumn& one, const PgColumn& other) {
  const MatchForm form = form_of(one);
  bool is_needed = false;
  if (form == MatchForm::kCaseless) {
    is_needed = other.type.is_citext;
  } else if (form == MatchForm::kNumber) {
    is_needed =
        other.type.kind == PgType::Kind::kNumber && (decimals_of(one) < 0 || decimals_of(one) != decimals_of(other));
  } else if (form == MatchForm::kInstant) {
    is_needed = other.type.oid == kDateOid || (form_of(other) == form && other.type.oid != one.type.oid);
  } else if (one.type.oid == kCharOid) {
    is_needed = other.type.oid != kCharOid || one.modifier < 0 || one.modifier != other.modifier;
  }
  return is_needed ? form : MatchForm::kText;
}

// Takes the first equality out of `rest`, with all that are connected to it. Each is given both ways round.
std::vector<JoinEquality> take_connected(std::vector<JoinEquality>& rest) {
  std::vector<JoinEquality> group;
  for (std::vector<JoinField> pending{rest.front().child}; !pending.empty();) {
    const JoinField field = pending.back();
    pending.pop_back();
    std::erase_if(rest, [&](const JoinEquality& equality) {
      if (equality.child != field && equality.parent != field) return false;
      group.push_back(equality);
      group.push_back({equality.parent, equality.child});
      pending.push_back(equality.child == field ? equality.parent : equality.child);
      return true;
    });
  }
  return group;
}

void plan_group(const std::vector<JoinEquality>& group, const std::vector<PgTable>& tables, PgMatching& matching) {
  std::vector<MatchForm> needed;
  for (const auto& [field, other_field] : group) {
    const PgColumn* column = column_of(field, tables);
    const PgColumn* other = column_of(other_field, tables);
    if (column != nullptr && other != nullptr) needed.push_back(form_against(*column, *other));
  }
  std::vector<PgMatching::Rule> rules;
  for (const auto& [field, other_field] : group) {
    const PgColumn* column = column_of(field, tables);
    const MatchForm form = column == nullptr ? MatchForm::kText : form_of(*column);
    if (form == MatchForm::kText || std::ranges::count(needed, form) == 0) continue;
    // The form would spoil this join, which has to compare text.
    const PgColumn* other = column_of(other_field, tables);
    if (other == nullptr || (form == MatchForm::kCaseless && !other->type.is_citext)) {
      matching.warnings.push_back(fmt::format(
          "all joins on column '{}' of {} compare text, and may miss matches that PostgreSQL finds, because it is "
          "also joined to '{}', which has another type or source",
          column->name, table_of(field, tables)->relation.sql_name, other_field.path.text()));
      return;
    }
    if (const PgMatching::Rule rule{field, form}; std::ranges::count(rules, rule) == 0) rules.push_back(rule);
  }
  matching.rules.insert(matching.rules.end(), rules.begin(), rules.end());
}

}  // namespace

PgMatching plan_matching(const std::vector<JoinEquality>& equalities, const std::vector<PgTable>& tables) {
  PgMatching matching;
  for (std::vector<JoinEquality> rest = equalities; !rest.empty();) plan_group(take_connected(rest), tables, matching);
  return matching;
}

// No character beyond the second plane has cases. The gap is the surrogates.
std::shared_ptr<const LowerCases> read_lower_cases(PgConnection& connection) {
  auto lower_cases = std::make_shared<LowerCases>();
  for (const PgRow& row : connection.query(R"(
      SELECT letter, lower(letter) FROM (
        SELECT chr(code) AS letter
        FROM generate_series(1, CASE getdatabaseencoding() WHEN 'UTF8' THEN 131071 ELSE 127 END) AS code
        WHERE code NOT BETWEEN 55296 AND 57343 OFFSET 0) AS letters
      WHERE lower(letter) <> letter)")) {
    lower_cases->emplace(row[0], row[1]);
  }
  return lower_cases;
}

}  // namespace keyfold
