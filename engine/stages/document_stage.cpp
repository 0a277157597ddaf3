#include "engine/stages/document_stage.h"

#include <algorithm>
#include <array>

#include "engine/stages/join_sender.h"

namespace keyfold {
namespace {

std::uint32_t sender_count(const Plan& plan, std::uint32_t node) {
  return 1 + (static_cast<std::uint32_t>(plan.nodes[node].children.size()) * plan.shard_count);
}

}  // namespace

DocumentStage::DocumentStage(const ShardContext& context, std::uint32_t node)
    : ChangeStage(context, sender_count(context.run.plan, node)),
      node_(context.run.plan.nodes[node]),
      touched_(context.run.turn_budget) {
  for (const std::uint32_t child : node_.children) joins_.push_back(&context.run.plan.nodes[child]);
  if (node_.is_root()) {
    root_ = std::make_unique<RootDocuments>(context, node_.view);
  } else {
    route_ = outbox_.add_route(join_stage_of(node), context.run.plan.shard_count);
  }
}

void DocumentStage::prefetch(std::span<const Change> upcoming) const {
  if (upcoming.size() <= 12) return;
  if (const std::size_t far = upcoming[12].id.number; far < documents_.size()) {
    prefetch_line(&documents_[far]);
    if (root_) root_->prefetch(far);
    prefetch_line(fragments_.data() + (far * joins_.size()));
  }
  upcoming[6].row.prefetch();
  if (const std::size_t near = upcoming[6].id.number; near < documents_.size()) prefetch_rows(near);
}

void DocumentStage::prefetch_rows(std::size_t number) const {
  documents_[number].row.prefetch();
  for (const Row& row : std::span(fragments_).subspan(number * joins_.size(), joins_.size())) row.prefetch();
}

void DocumentStage::apply(Change& change) {
  if (change.kind == Change::Kind::kSetRow) {
    touch(change.id.number, change.ordinal);
    set_row(change.id.number, std::move(change.row));
  } else if (change.kind == Change::Kind::kSetFragment) {
    KEYFOLD_ASSERT(change.id.shard == context_.shard && change.id.number < documents_.size() &&
                       documents_[change.id.number].is_live,
                   "a join answers only for a row that has reached its document");
    touch(change.id.number, change.ordinal);
    fragment(change.id.number, change.join) = std::move(change.row);
  } else if (change.kind == Change::Kind::kDeleteKey) {
    root_->delete_key(change.row.key());
  } else if (change.kind == Change::Kind::kPrune) {
    root_->prune();
  }
}

void DocumentStage::touch(std::uint32_t number, std::uint64_t ordinal) {
  if (number >= documents_.size()) {
    documents_.resize(std::size_t{number} + 1);
    fragments_.resize(documents_.size() * joins_.size());
    if (!root_) published_.resize(documents_.size());
  }
  Document& document = documents_[number];
  if (document.touch == 0) {
    document.touch = static_cast<std::uint32_t>(touched_.size() + 1);
    touched_.push({ordinal, document.touch, number});
  } else {
    touched_[document.touch - 1].ordinal = std::min(touched_[document.touch - 1].ordinal, ordinal);
  }
}

void DocumentStage::set_row(std::uint32_t number, Row row) {
  Document& document = documents_[number];
  for (std::size_t join = 0; join < joins_.size(); ++join) {
    const PartIndex part = joins_[join]->parent_match_part;
    if (part_or_nothing(document.row, part) != part_or_nothing(row, part)) fragment(number, join) = {};
  }
  if (root_ && !document.row) root_->add_row(number, row.key());
  document.is_live = static_cast<bool>(row);
  if (row) document.row = std::move(row);
}

bool DocumentStage::close_step(Step step, WorkBudget& budget) {
  const bool is_rendered = touched_.drain(budget, [&](std::span<const Touch> upcoming) {
    // What a long step touched has left the cache.
    if (upcoming.size() > 6) prefetch_rows(upcoming[6].number);
    const Touch& touch = upcoming.front();
    Document& document = documents_[touch.number];
    KEYFOLD_ASSERT(document.touch == touch.place, "a step renders each document once");
    const std::string_view text = render(touch.number);
    if (root_) {
      root_->publish(touch.number, document.row.key(), text, step);
    } else {
      send_to_join(touch, text, step);
    }
    budget.spend_bytes(text.size());
    document.touch = 0;
    if (!document.is_live) document.row = {};
  });
  return is_rendered && (!root_ || root_->close_step(step, budget));
}

void DocumentStage::save(bool is_full) {
  if (root_) root_->save(is_full, [this](std::uint32_t number) { return documents_[number].row.key(); });
}

std::string_view DocumentStage::render(std::uint32_t number) {
  const Document& document = documents_[number];
  if (!document.is_live) return {};
  const std::string_view body = document.row.part_or_value(node_.body_part);
  if (joins_.empty()) return body;

  text_.clear();
  text_.append(body.substr(0, body.size() - 1));
  for (std::size_t index = 0; index < joins_.size(); ++index) {
    const NodePlan& join = *joins_[index];
    const Row& matches = fragment(number, index);
    if (!matches && join.required) return {};
    if (!matches && !join.many) continue;
    if (text_.size() > 1) text_.append(',');
    text_.append(join.quoted_name);
    text_.append(':');
    text_.append(matches ? matches.value() : "[]");
  }
  text_.append('}');
  return text_.view();
}

void DocumentStage::send_to_join(const Touch& touch, std::string_view text, Step step) {
  const Row& row = documents_[touch.number].row;
  Row child;
  if (!text.empty()) {
    child = Row(std::array{row.part(kKeyPart), text, row.part(node_.match_part), row.part(node_.sort_part)}, false);
  }
  Row& published = published_[touch.number];
  if (child.has_same_parts(published)) return;
  JoinSender(outbox_, context_.run.plan.shard_count, step, touch.ordinal)
      .replace_child(route_, kDocumentChildParts, published, child);
  published = std::move(child);
}

}  // namespace keyfold
