#include "io/postgres/table_catalog.h"

#include <fmt/format.h>

#include <algorithm>

#include "io/json/json_text.h"
#include "io/postgres/type_catalog.h"
#include "io/rows/named_fields.h"

namespace keyfold {
namespace {

constexpr std::string_view kUserRelations = R"(
    FROM pg_class c JOIN pg_namespace n ON n.oid = c.relnamespace
    WHERE nspname !~ '^pg_' AND nspname <> 'information_schema')";

// The key columns of index i, without those that it only includes.
constexpr std::string_view kIndexColumns =
    "ARRAY(SELECT coalesce(attname::text, '') FROM unnest(i.indkey[0:i.indnkeyatts - 1]) AS attnum "
    "LEFT JOIN (SELECT * FROM pg_attribute WHERE attrelid = i.indrelid) a USING (attnum))";

class TableInspector {
 public:
  TableInspector(PgConnection& connection, const TableSpec& spec, PgTable& table)
      : connection_(connection), spec_(spec), table_(table), oid_(std::to_string(table.oid)) {}

  void inspect(const std::string& publication) {
    choose_key();
    read_columns();
    const bool sends_whole_rows = check_partitions();
    check_uniqueness(sends_whole_rows);
    if (!sends_whole_rows) find_partial_column();
    shape_ += connection_.value(R"(
        SELECT concat(p.xmin, ' ', r.oid) FROM pg_publication p
        LEFT JOIN pg_publication_rel r ON prpubid = p.oid AND prrelid = $1 WHERE pubname = $2)",
                                {oid_, publication});
    read_publishing(publication);
    find_named_columns();
    if (spec_.is_queried()) read_unique_indexes();
    warn_of_children();
    table_.shape.matching = describe_matching(spec_);
    table_.shape.layout = digest_of(fmt::format("{} {} {}", oid_, table_.may_share_keys, shape_));
  }

 private:
  [[noreturn]] void fail(std::string_view problem) const {
    throw std::runtime_error(fmt::format("table {} {}", table_.relation.sql_name, problem));
  }

  void choose_key() {
    if (spec_.has_default_key()) {
      for (const PgRow& row : connection_.query(R"(
          SELECT attname FROM pg_constraint, unnest(conkey) WITH ORDINALITY AS key(number, place), pg_attribute
          WHERE conrelid = $1 AND contype = 'p' AND attrelid = conrelid AND attnum = number ORDER BY place)",
                                                {oid_})) {
        table_.key_columns.push_back(row[0]);
      }
    } else {
      for (const FieldPath& field : spec_.key.fields) table_.key_columns.push_back(field.first_name());
    }
    if (table_.key_columns.empty()) {
      fail(
          fmt::format("has no primary key. Add one (ALTER TABLE {0} ADD PRIMARY KEY (...)), or set the table's 'key' "
                      "and run: ALTER TABLE {0} REPLICA IDENTITY FULL",
                      table_.relation.sql_name));
    }
    for (const std::string& column : table_.key_columns)
      key_list_ += (key_list_.empty() ? '[' : ',') + json_quoted(column);
    key_list_ += ']';
  }

  // A column's xmin changes when its type is altered, even to the same type with other values.
  void read_columns() {
    std::vector<PgColumn>& columns = table_.relation.columns;
    std::vector<std::string> refused;
    for (const PgRow& row :
         connection_.query("SELECT attname, atttypid, attgenerated, xmin, atttypmod, "
                           "has_column_privilege(attrelid, attnum, 'SELECT') FROM pg_attribute WHERE "
                           "attrelid = $1 AND attnum > 0 AND NOT attisdropped ORDER BY attnum",
                           {oid_})) {
      const auto [name, type, generated, version, modifier, is_granted] = columns_of<6>(row);
      if (!generated.empty()) {
        table_.generated_columns.push_back(name);
        table_.warnings.push_back(
            fmt::format("leaving out the generated column '{}' of {}, which PostgreSQL does not replicate", name,
                        table_.relation.sql_name));
        continue;
      }
      shape_ += fmt::format("({} {} {})", name, type, version);
      columns.emplace_back(name, look_up_type(connection_, parse_oid(type), shape_)).modifier = std::stoi(modifier);
      columns.back().is_read = spec_.stores(name) || std::ranges::count(table_.key_columns, name) > 0;
      if (columns.back().is_read && is_granted != "t") refused.push_back(pg_identifier(name));
    }
    if (!refused.empty()) {
      fail(fmt::format(
          "has columns that {0} may not read. Leave them out with 'drop' or 'keep', or run: GRANT SELECT "
          "({1}) ON {2} TO {0}",
          connection_.value("SELECT quote_ident(current_user)"), fmt::join(refused, ", "), table_.relation.sql_name));
    }
    for (const std::string& name : table_.key_columns) {
      const auto column = std::ranges::find(columns, name, &PgColumn::name);
      if (column == columns.end())
        fail(fmt::format("has no column '{}' for its key, or it is a generated one; set 'key' to other columns", name));
      column->is_key = true;
    }
  }

  // A plain table is its own only partition. True if all send their whole old rows.
  bool check_partitions() {
    bool sends_whole_rows = true;
    for (const PgRow& row : connection_.query(fmt::format(R"(
        WITH RECURSIVE tree(oid, links) AS (
          SELECT $1::oid, '' UNION ALL
          SELECT inhrelid, links || ' ' || pg_inherits.xmin::text
          FROM pg_inherits JOIN tree ON inhparent = tree.oid JOIN pg_class c ON c.oid = inhrelid WHERE relispartition)
        SELECT oid::regclass, relkind = 'r' AND relpersistence = 'p', relreplident = 'f', relfilenode || links,
               relfilenode IS DISTINCT FROM pg_relation_filenode(oid),
               (SELECT key FROM json_array_elements_text($2) AS key WHERE NOT EXISTS (
                  SELECT FROM pg_index i WHERE indrelid = c.oid AND indimmediate AND indisvalid AND key = ANY ({})
                  AND CASE relreplident WHEN 'd' THEN indisprimary WHEN 'i' THEN indisreplident END) LIMIT 1)
        FROM tree JOIN pg_class c USING (oid) WHERE relkind <> 'p' ORDER BY oid)",
                                                          kIndexColumns),
                                              {oid_, key_list_})) {
      const auto [name, is_logged, is_full, file, was_rewritten, uncovered] = columns_of<6>(row);
      if (is_logged != "t")
        fail(fmt::format(
            "is unlogged or has a foreign partition, so its changes are not replicated. Run: ALTER TABLE {} SET LOGGED",
            name));
      if (is_full != "t" && !uncovered.empty()) {
        fail(
            fmt::format("has its key column '{}' outside its replica identity (which a deferrable key cannot be), so "
                        "deletes would not say which row is gone. Run: ALTER TABLE {} REPLICA IDENTITY FULL",
                        uncovered, name));
      }
      if (is_full == "t" && !table_.generated_columns.empty() && connection_.server_version() >= 180'000) {
        fail(
            "has a generated column and REPLICA IDENTITY FULL, so once it was published, PostgreSQL would refuse its "
            "updates and deletes. Use REPLICA IDENTITY USING INDEX, or an ordinary column");
      }
      sends_whole_rows = sends_whole_rows && is_full == "t";
      table_.was_rewritten = table_.was_rewritten || was_rewritten == "t";
      // Neither truncating one partition nor what happens while it is detached is replicated.
      if (table_.is_partitioned) shape_ += ' ' + file;
    }
    return sends_whole_rows;
  }

  void check_uniqueness(bool sends_whole_rows) {
    const std::string is_immediate = connection_.value(fmt::format(R"(
        SELECT bool_or(indimmediate) FROM pg_index i
        WHERE indrelid = $1 AND indisunique AND indisvalid AND indpred IS NULL
        AND {} <@ ARRAY(SELECT json_array_elements_text($2)))",
                                                                   kIndexColumns),
                                                       {oid_, key_list_});
    table_.may_share_keys = sends_whole_rows && is_immediate != "t";
    if (!is_immediate.empty()) return;
    table_.warnings.push_back(
        fmt::format("no unique index of {} covers its key ({}); rows that share a key replace and delete each other",
                    table_.relation.sql_name, fmt::join(table_.key_columns, ", ")));
  }

  // A value that is no larger than a TOAST pointer stays in its row, and an old key is always sent.
  void find_partial_column() {
    for (const PgRow& row : connection_.query(R"(
        SELECT attname FROM pg_attribute JOIN pg_class c ON c.oid = attrelid
        WHERE attrelid = $1 AND attnum > 0 AND attstorage <> 'p' AND (reltoastrelid <> 0 OR relkind = 'p')
        AND NOT (atttypid = 'numeric'::regtype AND atttypmod >> 16 BETWEEN 1 AND 28) ORDER BY attnum DESC)",
                                              {oid_})) {
      const PgColumn* column = table_.find_column(row[0]);
      if (column != nullptr && column->is_read && !column->is_key) table_.partial_column = row[0];
    }
  }

  void read_unique_indexes() {
    std::string last_index;
    for (const PgRow& row : connection_.query(R"(
        SELECT indexrelid, attname, attnotnull
        FROM pg_index, unnest(indkey[0:indnkeyatts - 1]) WITH ORDINALITY AS key(number, place), pg_attribute
        WHERE indrelid = $1 AND indisunique AND indisvalid AND indimmediate AND indpred IS NULL AND indexprs IS NULL
        AND attrelid = indrelid AND attnum = number ORDER BY indexrelid, place)",
                                              {oid_})) {
      const auto [index, column, is_not_null] = columns_of<3>(row);
      if (std::exchange(last_index, index) != index) table_.unique_indexes.emplace_back();
      table_.unique_indexes.back().add(column, is_not_null == "t");
    }
  }

  // A table that the publication lists by name can be neither unlogged nor moved out of it. Any other can, and all that
  // shows afterwards is a new file, or a new link to its schema or parent, or from those to the publication.
  void read_publishing(const std::string& publication) {
    const std::string_view schema_links = connection_.server_version() < 150'000 ? "NULL" : R"(
        (SELECT oid FROM pg_publication_namespace WHERE pnpubid = p.oid AND pnnspid = c.relnamespace))";
    table_.shape.publishing = digest_of(connection_.value(fmt::format(R"(
        SELECT string_agg(concat_ws(' ', c.oid, relfilenode, {},
          (SELECT oid FROM pg_publication_rel WHERE prpubid = p.oid AND prrelid = c.oid),
          (SELECT xmin FROM pg_inherits WHERE inhrelid = c.oid AND relispartition),
          (SELECT max(xmin::text) FROM pg_depend WHERE classid = 'pg_class'::regclass AND objid = c.oid
           AND refclassid = 'pg_namespace'::regclass AND NOT puballtables)), ',' ORDER BY c.oid)
        FROM pg_publication p, pg_class c
        WHERE pubname = $2 AND c.oid = ANY (ARRAY(SELECT relid::oid FROM pg_partition_ancestors($1::oid)) || $1::oid)
        AND NOT EXISTS (SELECT FROM pg_publication_rel WHERE prpubid = p.oid AND prrelid = $1::oid))",
                                                                      schema_links),
                                                          {oid_, publication}));
  }

  void find_named_columns() {
    std::vector<std::string>& named = table_.shape.named_columns;
    for (const NamedField& field : named_fields(spec_)) {
      const std::string& name = field.path.first_name();
      if (table_.find_column(name) != nullptr && std::ranges::count(named, name) == 0) named.push_back(name);
    }
  }

  void warn_of_children() {
    const std::string children = connection_.value(R"(
        SELECT string_agg(oid::regclass::text, ', ' ORDER BY oid) FROM pg_inherits JOIN pg_class c ON c.oid = inhrelid
        WHERE inhparent = $1 AND NOT relispartition)",
                                                   {oid_});
    if (children.empty()) return;
    table_.warnings.push_back(fmt::format(
        "reading ONLY {}, without the rows of the tables that inherit from it: {}. Each needs its own [table.NAME]",
        table_.relation.sql_name, children));
  }

  PgConnection& connection_;
  const TableSpec& spec_;
  PgTable& table_;
  std::string oid_;
  std::string key_list_;  // As JSON.
  std::string shape_;
};

}  // namespace

std::string describe_matching(const TableSpec& spec) {
  std::string text;
  for (const MatchRule& rule : spec.match_rules)
    text += fmt::format("{}{}", json_quoted(rule.path.first_name()), static_cast<int>(rule.form));
  return text;
}

std::optional<PgTable> find_pg_table(PgConnection& connection, const TableSpec& spec, std::uint32_t table,
                                     const std::string& publication) {
  const std::vector<PgRow> found = connection.query(fmt::format(R"(
      SELECT c.oid, nspname, relname, c.oid::regclass, relkind = 'p', pg_has_role(relowner, 'USAGE'),
             has_schema_privilege(n.oid, 'USAGE') AND has_any_column_privilege(c.oid, 'SELECT'), row_security_active(c.oid),
             quote_ident(current_user)
      {} AND relkind IN ('r', 'p') AND relname IN ($1::text::name, substr($1, strpos($1, '.') + 1)::name)
      AND $1 IN (relname::text, nspname || '.' || relname) ORDER BY nspname)",
                                                                kUserRelations),
                                                    {spec.name});
  if (found.empty()) return std::nullopt;
  const auto [oid, schema, name, sql_name, is_partitioned, is_owned, is_readable, hides_rows, user] =
      columns_of<9>(found.front());
  if (found.size() > 1) {
    throw std::runtime_error(
        fmt::format("table '{0}' is in the schemas {1} and {2}; choose one by its full name, as in [table.\"{1}.{0}\"]",
                    spec.name, schema, found[1][1]));
  }
  if (is_readable != "t") {
    throw std::runtime_error(
        fmt::format("{0} may not read table {1}. Run: GRANT USAGE ON SCHEMA {2} TO {0}; GRANT SELECT ON {1} TO {0}",
                    user, sql_name, pg_identifier(schema)));
  }
  if (hides_rows == "t") {
    throw std::runtime_error(fmt::format(
        "row-level security hides rows of table {} from {}. Run: ALTER ROLE {} BYPASSRLS", sql_name, user, user));
  }
  PgTable result{.relation = {table, sql_name},
                 .oid = parse_oid(oid),
                 .schema = schema,
                 .name = name,
                 .is_partitioned = is_partitioned == "t",
                 .is_owned = is_owned == "t",
                 .is_queried = spec.is_queried()};
  TableInspector(connection, spec, result).inspect(publication);
  return result;
}

std::string explain_missing_table(PgConnection& connection, const TableSpec& spec) {
  const std::string& name = spec.name;
  const std::vector<PgRow> near = connection.query(fmt::format(R"(
      SELECT nspname || '.' || relname, relkind IN ('r', 'p'), c.oid::regclass {} AND relkind IN ('r', 'p', 'v', 'm', 'f')
      AND lower(relname) = lower(substr($1, strpos($1, '.') + 1)))",
                                                               kUserRelations),
                                                   {name});
  const std::string problem =
      fmt::format("database {} has no table '{}'", connection.value("SELECT current_database()"), name);
  if (near.empty()) {
    return fmt::format("{}; create it, or correct {} or the source's dbname", problem,
                       spec.is_queried() ? "the query" : "its [table.NAME]");
  }
  if (near[0][1] == "t" && spec.is_queried()) return fmt::format("{}; did you mean {}?", problem, near[0][2]);
  if (near[0][1] == "t") return fmt::format("{}; did you mean [table.{}]?", problem, json_quoted(near[0][0]));
  return fmt::format(
      "{}; {} is a view or a foreign table, whose changes are not replicated, so name the tables behind it", problem,
      near[0][0]);
}

}  // namespace keyfold
