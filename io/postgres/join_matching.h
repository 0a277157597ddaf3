// Decides how the joins between one database's tables compare values, so that they agree with its `=`.
//
// Rows are stored with one match value for each field, whichever joins use it. So the columns that
// joins connect, directly or not, are decided together.
#pragma once

#include <memory>
#include <string>
#include <vector>

#include "io/postgres/table_catalog.h"
#include "io/rows/match_rule.h"

namespace keyfold {

struct JoinField {
  std::uint32_t table;
  FieldPath path;
  bool is_from_here = true;  // Its table's rows come from this database alone, as they are.
  friend bool operator==(const JoinField&, const JoinField&) = default;
};

struct JoinEquality {
  JoinField child;
  JoinField parent;
};

struct PgMatching {
  struct Rule {
    JoinField field;
    MatchForm form;
    friend bool operator==(const Rule&, const Rule&) = default;
  };

  std::vector<Rule> rules;  // Only where comparing text would miss a match.
  std::vector<std::string> warnings;
};

[[nodiscard]] PgMatching plan_matching(const std::vector<JoinEquality>& equalities, const std::vector<PgTable>& tables);

// What citext goes by, which depends on the database's locale.
[[nodiscard]] std::shared_ptr<const LowerCases> read_lower_cases(PgConnection& connection);

}  // namespace keyfold
