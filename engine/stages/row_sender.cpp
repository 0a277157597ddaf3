#include "engine/stages/row_sender.h"

#include <algorithm>

#include "engine/core/wire.h"
#include "engine/stages/ledger.h"

namespace keyfold {
namespace {

bool leads_to_ledger(const Plan& plan, std::uint32_t index) {
  while (!plan.is_root(index)) {
    const Use use = plan.uses_of({false, index}).front();
    if (plan.edge_of(use).role != Edge::Role::kRows) return false;
    index = use.consumer;
  }
  return true;
}

}  // namespace

std::vector<PartIndex> parent_match_parts(const Plan& plan, const OperatorPlan& document) {
  std::vector<PartIndex> parts;
  for (const Edge& edge : document.inputs) {
    if (edge.role == Edge::Role::kFragments) parts.push_back(plan.operators[edge.from.index].inputs.front().match);
  }
  return parts;
}

std::string_view DerivedKey::of(std::initializer_list<std::string_view> pieces) {
  bytes_.clear();
  for (const std::string_view piece : pieces) put_bytes(bytes_, piece);
  const Digest digest = digest_of(bytes_.view());
  bytes_.clear();
  bytes_.append('#');  // So that it is never taken for a fault.
  put_digest(bytes_, digest);
  return bytes_.view();
}

RowSender::RowSender(const ShardContext& context, Outbox& outbox, Producer producer)
    : context_(context), outbox_(outbox), is_table_(producer.is_table) {
  using Kind = OperatorPlan::Kind;
  const Plan& plan = context.run.plan;
  std::vector<Use> uses = plan.uses_of(producer);
  // A row must reach its document before any join can answer for it, and routes are flushed in order.
  std::ranges::stable_sort(uses, {}, [&plan](Use use) { return plan.edge_of(use).role; });
  for (const Use use : uses) {
    const OperatorPlan& consumer = plan.operators[use.consumer];
    Target target{plan.edge_of(use), &consumer, outbox.add_route(use), use.input, is_local(plan, use)};
    if (target.edge.role == Edge::Role::kRows) {
      target.has_view_keys = leads_to_ledger(plan, use.consumer);
      target.match_parts = parent_match_parts(plan, consumer);
    }
    target.replaces_in_place =
        (consumer.kind == Kind::kJoin || consumer.kind == Kind::kGroup || consumer.kind == Kind::kKey) &&
        consumer.fold != OperatorPlan::Fold::kAggregate;
    has_view_keys_ = has_view_keys_ || target.has_view_keys;
    targets_.push_back(std::move(target));
  }
}

void RowSender::replace(Cause cause, std::uint32_t number, const Row& old_row, const Row& new_row) {
  const RowId id{context_.shard, number};
  const Row& old_visible = old_row.is_visible() ? old_row : none_;
  const Row& new_visible = new_row.is_visible() ? new_row : none_;
  for (const Target& target : targets_) {
    const Row& old_shown = target.edge.leaves_out(old_visible) ? none_ : old_visible;
    const Row& new_shown = target.edge.leaves_out(new_visible) ? none_ : new_visible;
    if (!old_shown && !new_shown) {
      if (new_row && target.has_view_keys) send_deleted_key(target, cause.step, new_row);
    } else if (target.edge.role == Edge::Role::kRows) {
      send_row(target, cause, id, old_shown, new_shown);
    } else if (target.edge.role == Edge::Role::kParents) {
      send_parent(target, cause, id, old_shown, new_shown);
    } else if (target.edge.role == Edge::Role::kChildren) {
      send_child(target, cause, old_shown, new_shown);
    }
  }
}

inline void RowSender::send_row(const Target& target, Cause cause, RowId id, const Row& old_row, const Row& new_row) {
  KEYFOLD_ASSERT(id.number != 0, "a document's rows are numbered");
  if (target.edge.is_computed && old_row && new_row && target.edge.has_same_body(old_row, new_row) &&
      std::ranges::all_of(target.match_parts,
                          [&](PartIndex part) { return old_row.part(part) == new_row.part(part); })) {
    return;
  }
  outbox_.send_local(target.route, {.step = cause.step, .ordinal = cause.ordinal, .row = new_row.share(), .id = id},
                     new_row.size_bytes());
}

inline void RowSender::send_parent(const Target& target, Cause cause, RowId id, const Row& old_row,
                                   const Row& new_row) {
  if (part_or_nothing(old_row, target.edge.match) == part_or_nothing(new_row, target.edge.match)) return;
  if (old_row) send_by_match(target, Change::Kind::kRemoveParent, cause, old_row, id);
  if (new_row) send_by_match(target, Change::Kind::kAddParent, {cause.step, cause.ordinal + 1}, new_row, id);
}

inline void RowSender::send_child(const Target& target, Cause cause, const Row& old_row, const Row& new_row) {
  const Edge& edge = target.edge;
  const bool keeps_place = old_row && new_row && old_row.part(edge.match) == new_row.part(edge.match) &&
                           old_row.part(edge.sort) == new_row.part(edge.sort);
  if (keeps_place && edge.is_computed && edge.has_same_body(old_row, new_row)) return;
  if (old_row && !(keeps_place && target.replaces_in_place))
    send_by_match(target, Change::Kind::kEraseChild, cause, old_row, {});
  if (new_row) send_by_match(target, Change::Kind::kPutChild, {cause.step, cause.ordinal + 1}, new_row, {});
}

void RowSender::send_by_match(const Target& target, Change::Kind kind, Cause cause, const Row& row, RowId id) {
  std::uint64_t hash = 0;
  std::uint32_t shard = 0;
  if (!target.is_local) {
    const std::string_view match = row.part(target.edge.match);
    if (match.empty()) return;
    if (is_fault(match)) [[unlikely]] {
      note_unplaced(target, kind, row);
      return;
    }
    const Plan& plan = context_.run.plan;
    hash = hash_of(match);
    shard = shard_of(hash, plan.shard_count);
    if (target.consumer->kind == OperatorPlan::Kind::kKey) {
      const std::string_view key = key_in_match(match).bytes;
      shard = owner_of(key, hash_of(key), plan.views[target.consumer->view].partition_count, plan.shard_count);
    }
  }
  outbox_.send(target.route, shard,
               {.step = cause.step,
                .ordinal = cause.ordinal,
                .match_hash = hash,
                .row = row.share(),
                .id = id,
                .input = target.input,
                .kind = kind},
               row.size_bytes());
}

// A parent's fault is found by its document's program.
void RowSender::note_unplaced(const Target& target, Change::Kind kind, const Row& row) {
  std::pair<const Target*, std::string> name(&target, row.key().bytes);
  if (kind == Change::Kind::kEraseChild) unplaced_.erase(name);
  if (kind == Change::Kind::kPutChild) unplaced_[std::move(name)] = row.share();
}

void RowSender::report_unplaced() {
  for (const auto& [name, row] : std::exchange(unplaced_, {})) {
    const Target& target = *name.first;
    report_fault(context_, target.consumer->view,
                 {.key = is_table_ ? std::optional<std::string_view>(name.second) : std::nullopt,
                  .is_of_source_row = true,
                  .cause = row.part(target.edge.match).substr(1)});
  }
}

void RowSender::send_deleted_key(Step step, const Row& row) {
  for (const Target& target : targets_) {
    if (target.has_view_keys) send_deleted_key(target, step, row);
  }
}

void RowSender::send_deleted_key(const Target& target, Step step, const Row& row) {
  outbox_.send_local(target.route, {.step = step, .row = row.share(), .kind = Change::Kind::kDeleteKey},
                     row.size_bytes());
}

void RowSender::send_command(Step step, Change::Kind kind) {
  for (const Target& target : targets_) {
    if (target.takes_commands()) outbox_.send_local(target.route, {.step = step, .kind = kind}, 0);
  }
}

void RowSender::send_withheld(Step step, const std::vector<bool>& withheld) {
  for (const Target& target : targets_) {
    if (withheld.empty() || !target.takes_commands()) continue;
    const Change::Kind kind = withheld[target.consumer->view] ? Change::Kind::kWithhold : Change::Kind::kRelease;
    outbox_.send_local(target.route, {.step = step, .kind = kind}, 0);
  }
}

}  // namespace keyfold
