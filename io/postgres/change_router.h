// Follows pgoutput's messages: knows its relations, and passes on the changes of the pipeline's
// tables, each transaction as one step. Owned by a source's reader.
#pragma once

#include <functional>
#include <map>
#include <memory>

#include "io/postgres/deferred_changes.h"
#include "io/postgres/table_catalog.h"

namespace keyfold {

class PgChangeRouter {
 public:
  using LookUpType = std::function<PgType(std::uint32_t oid)>;
  // Called with a table's columns before the first change that has them. It may throw.
  using CheckColumns = std::function<void(const PgRelation&)>;

  // It moves `reached` on: everything committed before that has been given to `out`.
  PgChangeRouter(const SourceContext& context, PgChunkWriter& out, Lsn& reached, LookUpType look_up_type,
                 CheckColumns check_columns)
      : context_(context),
        out_(out),
        reached_(reached),
        look_up_type_(std::move(look_up_type)),
        check_columns_(std::move(check_columns)) {}

  // Between steps.
  void set_tables(std::vector<PgTable> tables);
  // The same. Null ends it.
  void defer_to(PgDeferredChanges* deferred) { deferred_ = deferred; }
  void take(std::string_view message);
  // The server has sent everything committed before `lsn`.
  void note_progress(Lsn lsn);

  // No change of a transaction has come without its commit.
  [[nodiscard]] bool is_between_steps() const { return !has_changes_; }

 private:
  struct Route {
    PgRelationMessage message;
    std::shared_ptr<const PgRelation> relation{};  // Null if it is not one of ours.
    bool watches_labels = false;                   // It has an enum that a query may read.
  };

  void take_relation(PgRelationMessage message);
  void check_labels(Route& route, std::string_view change);
  void take_truncate(PgReader& in);
  void add(PgItem kind, const Route& route, std::string_view bytes = {});
  void connect(Route& route);
  [[nodiscard]] Route& route_of(std::uint32_t oid);

  const SourceContext& context_;
  PgChunkWriter& out_;
  PgDeferredChanges* deferred_ = nullptr;
  Lsn& reached_;
  LookUpType look_up_type_;
  CheckColumns check_columns_;
  std::vector<PgTable> tables_;
  std::map<std::uint32_t, Route> routes_;
  PgChange change_;
  PgWitness transaction_;  // The one that began last.
  bool is_in_transaction_ = false;
  bool has_changes_ = false;
};

}  // namespace keyfold
