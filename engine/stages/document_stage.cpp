#include "engine/stages/document_stage.h"

#include <algorithm>
#include <array>

namespace keyfold {

DocumentStage::DocumentStage(const ShardContext& context, std::uint32_t index)
    : ChangeStage(context, index),
      rows_(plan_.inputs.front()),
      match_parts_(parent_match_parts(context.run.plan, plan_)),
      program_(make_program(0)),
      documents_(context.store,
                 context.run.plan.is_root(index) ? context.store.prefix({Owner::Kind::kView, plan_.view}, kNumberedPart)
                                                 : store_prefix(),
                 match_parts_.size(),
                 !context.run.plan.is_root(index) || context.run.plan.views[plan_.view].envelope == Envelope::kDiff),
      sender_(context, outbox_, {false, index}),
      touched_(context.run.turn_budget),
      spilled_touches_(context.store) {
  const Plan& plan = context.run.plan;
  std::optional<PartIndex> key_part;
  for (const Edge& edge : plan_.inputs) {
    if (edge.from.is_table) continue;
    const OperatorPlan& producer = plan.operators[edge.from.index];
    if (!program_ && edge.role == Edge::Role::kFragments) joins_.push_back(&producer);
    if (producer.kind == OperatorPlan::Kind::kKey) key_part = rows_.match;
  }
  if (plan.is_root(index)) root_ = std::make_unique<RootDocuments>(context, plan_.view, documents_, key_part);
}

void DocumentStage::begin_replay(Step step) {
  ChangeStage::begin_replay(step);
  is_withheld_ = context_.is_rehearsing;
  if (root_ && !context_.is_rehearsing) root_->end_rehearsals();
}

void DocumentStage::prefetch(LookAhead<Change> ahead) const {
  if (context_.store.is_spilled()) [[unlikely]]
    return ahead.by(kStoreLead, [this](const Change& change) { documents_.prefetch_stored(change.id.number); });
  ahead.by(2, [this](const Change& change) { documents_.prefetch_record(change.id.number); });
  ahead.by(1, [this](const Change& change) {
    change.row.prefetch();
    documents_.prefetch_rows(change.id.number);
    // In a long step, most were touched long ago.
    const Document* document = documents_.peek(change.id.number);
    if (document != nullptr && document->touch.is_in_memory())
      prefetch_line_to_write(&touched_[document->touch.place - 1]);
  });
}

bool DocumentStage::apply(Change& change, WorkBudget& /*budget*/) {
  if (change.kind == Change::Kind::kSetRow) {
    Document& document = touch(change.id.number, change.ordinal);
    // Not at the step's close, since a checkpoint may come first, and would not remember the delete.
    if (!root_ && !change.row && !documents_.result(document)) sender_.send_deleted_key(change.step, document.row);
    set_row(change.id.number, document, std::move(change.row));
  } else if (change.kind == Change::Kind::kSetFragment) {
    const Document& document = touch(change.id.number, change.ordinal);
    KEYFOLD_ASSERT(change.id.shard == context_.shard && document.is_live,
                   "a join answers only for a row that has reached its document");
    documents_.fragments(document)[change.input - 1] = std::move(change.row);
  } else if (root_) {
    execute(change);
  } else if (change.kind == Change::Kind::kDeleteKey) {
    sender_.send_deleted_key(change.step, change.row);
  } else {
    sender_.send_command(change.step, change.kind);
  }
  return true;
}

void DocumentStage::execute(const Change& command) {
  if (command.kind == Change::Kind::kDeleteKey) root_->delete_key(command.row.key());
  if (command.kind == Change::Kind::kPrune) root_->prune();
  if (command.kind == Change::Kind::kWithhold) is_withheld_ = true;
  if (command.kind == Change::Kind::kRelease && std::exchange(is_withheld_, false)) next_to_release_ = 0;
}

DocumentStage::Document& DocumentStage::touch(std::uint32_t number, std::uint64_t ordinal) {
  Document& document = documents_.at(number);
  if (document.touch.place == 0) {
    document.touch.place = static_cast<std::uint32_t>(touched_.size() + 1);
    touched_.push({ordinal, document.touch.place, number});
  } else if (document.touch.is_in_memory()) {
    std::uint64_t& least = touched_[document.touch.place - 1].ordinal;
    least = std::min(least, ordinal);
  }
  return document;
}

void DocumentStage::set_row(std::uint32_t number, Document& document, Row row) {
  for (std::size_t join = 0; join < match_parts_.size(); ++join) {
    const PartIndex part = match_parts_[join];
    if (part_or_nothing(document.row, part) != part_or_nothing(row, part)) documents_.fragments(document)[join] = {};
  }
  if (root_ && !document.row) root_->add_row(number, document, root_->key_of(row));
  document.is_live = static_cast<bool>(row);
  if (row) document.row = std::move(row);
}

bool DocumentStage::close_step(Step step, WorkBudget& budget) {
  const auto render_spilled = [&](std::string_view /*key*/, const Touch& touch) {
    render(touch.number, touch.ordinal, step, budget);
    return true;
  };
  const auto render_first = [&](std::span<const Touch> upcoming) {
    // What a long step touched has left the cache.
    if (upcoming.size() > 6) documents_.prefetch_rows(upcoming[6].number);
    render(upcoming.front().number, upcoming.front().ordinal, step, budget);
  };
  if ((!spilled_touches_.empty() && !spilled_touches_.drain(budget, render_spilled)) ||
      !touched_.drain(budget, render_first))
    return false;
  sender_.close_step();
  if (context_.is_rehearsing) {
    for (const std::uint32_t number : std::exchange(owed_, {})) touch(number, 0);
  }
  if (!root_ || is_withheld_) return true;
  return (!next_to_release_ || release_all(step, budget)) && root_->close_step(step, budget);
}

void DocumentStage::render(std::uint32_t number, std::uint64_t ordinal, Step step, WorkBudget& budget) {
  Document& document = documents_.at(number);
  KEYFOLD_ASSERT(document.touch.place != 0, "a step renders each document once");
  if (!root_) {
    Row row = render_row(document);
    budget.spend_bytes(row.size_bytes());
    send_up({step, ordinal}, number, document, std::move(row));
  } else if (!is_withheld_ && !next_to_release_) {
    const std::string_view text = render_text(document);
    root_->publish(number, document, text, step);
    budget.spend_bytes(text.size());
  } else if (!document.is_live) {
    root_->abandon(document);
  } else if (context_.is_rehearsing && !root_->is_up_to_date(document, render_text(document))) {
    owed_.push_back(number);
  }
  document.touch = {};
  if (!document.is_live) document.row = {};
}

bool DocumentStage::release_all(Step step, WorkBudget& budget) {
  const auto publish = [&](std::size_t number) {
    Document& document = documents_.at(static_cast<std::uint32_t>(number));
    if (!document.is_live) return;
    const std::string_view text = render_text(document);
    root_->publish(static_cast<std::uint32_t>(number), document, text, step);
    budget.spend_bytes(text.size());
  };
  if (next_to_release_ && !budget.walk(*next_to_release_, documents_.size(), publish)) return false;
  next_to_release_.reset();
  return true;
}

void DocumentStage::save(Save& save) {
  if (root_) root_->save(save);
  if (context_.store.is_spilled()) documents_.write_back();
}

void DocumentStage::spill() {
  touched_.take_all([this](const Touch& touch) { spilled_touches_.push({}, touch); });
  documents_.spill();
  if (root_) root_->spill();
}

void DocumentStage::transfer(Serializer& serializer) {
  serializer(documents_);
  if (root_) serializer(*root_);
}

void DocumentStage::trace(const RowTest& is_wanted, const FollowInput& follow) {
  const auto join_at = [this](std::size_t join) -> const OperatorPlan& {
    return context_.run.plan.operators[plan_.inputs[join + 1].from.index];
  };
  const auto chooses_one = [&](std::size_t join) { return join_at(join).fold <= OperatorPlan::Fold::kFirst; };
  WantedRows rows;
  std::vector<WantedRows> children(match_parts_.size());
  for (std::uint32_t number = 0; number < documents_.size(); ++number) {
    if (context_.store.is_spilled() && number % 4096 == 0) documents_.spill();
    const Document& document = documents_.at(number);
    if (!document.is_live) continue;
    const Row given =
        root_ ? Row(std::array{root_->key_of(document.row).bytes}, false) : documents_.result(document).share();
    if (!given || !is_wanted(given)) continue;
    rows.add(document.row);
    for (std::size_t join = 0; join < children.size(); ++join) {
      const Row& fragment = documents_.fragments(document)[join];
      if (fragment)
        chooses_one(join) ? children[join].add(fragment)
                          : children[join].add_part(document.row.part(match_parts_[join]));
    }
  }
  rows.follow(rows_, follow);
  for (std::size_t join = 0; join < children.size(); ++join) {
    const Edge& edge = join_at(join).inputs.back();
    chooses_one(join) ? children[join].follow(edge, follow) : children[join].follow_matches(edge, follow);
  }
}

std::string_view DocumentStage::render_text(const Document& document) {
  if (!program_ || !document.is_live) return splice(document);
  const RowParts parts = program_->run(document.row, documents_.fragments(document));
  return parts.empty() ? std::string_view() : parts[kValuePart];
}

Row DocumentStage::render_row(const Document& document) {
  const Row& row = document.row;
  RowParts parts;
  if (program_ && document.is_live) {
    parts = program_->run(row, documents_.fragments(document));
  } else if (const std::string_view text = splice(document); !text.empty()) {
    parts_.assign({{}, text});
    for (const PartIndex part : plan_.passed_parts) parts_.push_back(row.part(part));
    parts = parts_;
  }
  if (parts.empty()) return {};
  parts[kKeyPart] = row.key().bytes;
  return {parts, row.key().is_json};
}

std::string_view DocumentStage::splice(const Document& document) {
  if (!document.is_live) return {};
  const std::string_view body = document.row.part_or_value(rows_.body);
  if (joins_.empty()) return body;

  text_.clear();
  text_.append(body.substr(0, body.size() - 1));
  for (std::size_t index = 0; index < joins_.size(); ++index) {
    const OperatorPlan& join = *joins_[index];
    const Row& matches = documents_.fragments(document)[index];
    if (!matches && join.nesting.is_required) return {};
    if (!matches && join.fold != OperatorPlan::Fold::kArray) continue;
    if (text_.size() > 1) text_.append(',');
    text_.append(join.nesting.quoted_name);
    text_.append(':');
    text_.append(matches ? matches.value() : "[]");
  }
  text_.append('}');
  return text_.view();
}

void DocumentStage::send_up(RowSender::Cause cause, std::uint32_t number, const Document& document, Row row) {
  Row& published = documents_.result(document);
  if (!row && !published) {
    if (document.is_live) sender_.send_deleted_key(cause.step, document.row);
  } else if (!row.has_same_parts(published)) {
    sender_.replace(cause, number, published, row);
    published = std::move(row);
  }
}

}  // namespace keyfold
