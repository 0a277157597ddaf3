#include "engine/steps/step_assembler.h"

#include <fmt/core.h>

#include <algorithm>

#include "engine/core/assert.h"
#include "engine/steps/replay_filter.h"

namespace keyfold {

StepAssembler::StepAssembler(const Plan& plan, StepClock& clock, Observer& observer, SourceStats& stats,
                             SourceMemory memory, ReplayFilter& replays, ShardStore& store)
    : plan_(plan),
      clock_(clock),
      observer_(observer),
      stats_(stats),
      replays_(replays),
      memory_(std::move(memory)),
      held_(store, plan.state_bytes / 8) {
  memory_.origins.resize(plan.tables.size());
}

void StepAssembler::accept(std::shared_ptr<DecodedChunk> chunk, std::vector<Segment>& out) {
  chunk_ = std::move(chunk);
  out_ = &out;
  next_fault_ = next_notice_ = next_origin_ = next_key_change_ = 0;
  chunk_->begin_sequencing();
  remember_tables();
  if (!chunk_->logged_changes().empty()) replays_.prefetch(chunk_->logged_changes());
  next_record_ = skipped_count_ = skip_applied_records();
  if (open_ == Open::kNothing && !is_halted_ && chunk_->has_only_ops()) next_record_ = take_lone_records(next_record_);
  take_records();
}

void StepAssembler::remember_tables() {
  constexpr std::size_t kMaxIgnored = 1000;
  constexpr std::size_t kMaxNameBytes = 256;
  for (std::uint32_t table = 0; table < plan_.tables.size(); ++table) {
    if (chunk_->has_ops(table)) memory_.fed_tables.insert(table);
  }
  for (const std::string& name : chunk_->ignored_tables())
    memory_.ignored_tables.insert(
        memory_.ignored_tables.size() < kMaxIgnored && name.size() < kMaxNameBytes ? name : kAnyTable);
}

void StepAssembler::take_records() {
  const auto record_count = static_cast<std::uint32_t>(chunk_->records().size());
  while (next_record_ < record_count && !is_halted_) {
    if (next_notice_ < chunk_->notices().size()) report_notices(next_record_);
    if (take_record(next_record_)) ++next_record_;
    if (closing_) return;
  }
  if (!is_halted_) report_notices(record_count);
  stats_.records.add(next_record_ - std::min<std::uint64_t>(next_record_, skipped_count_ + chunk_->marker_count()));
  stats_.bytes.add(chunk_->input_bytes());

  if (held_.empty() && records_to_skip_ == 0) chunk_->report_applied(first_open_);
  if (first_open_ > 0) out_->push_back({chunk_, 0, first_open_});
  // A chunk of no records waits too, so that its position does not overtake the open step's.
  if (first_open_ < record_count || !held_.empty()) held_.push({chunk_, first_open_, record_count});
  first_open_ = 0;
  chunk_.reset();
}

void StepAssembler::end_input(std::vector<Segment>& out) {
  out_ = &out;
  if (open_ == Open::kBegun) {
    held_.never_report_applied();  // A later run may find its commit.
    close_uncommitted(0);
  } else if (open_ == Open::kTagged) {
    close(0);
  }
}

void StepAssembler::drain(std::vector<Segment>& out) {
  out_ = &out;
  // An op may point at a handoff in the chunk before its own, which must live as long.
  if (last_drained_) out.push_back({last_drained_, 0, 0});
  if (held_.has_stowed()) {
    release_held(closing_.value_or(Closing{}));
    if (!out.empty() && out.back().end_record > 0) last_drained_ = out.back().chunk;
    return;
  }
  last_drained_.reset();
  finish_closing(std::exchange(closing_, std::nullopt).value_or(Closing{}));
  if (chunk_) take_records();
}

std::uint32_t StepAssembler::skip_applied_records() {
  records_to_skip_ += chunk_->records_to_skip();
  if (records_to_skip_ == 0) return 0;
  first_open_ = static_cast<std::uint32_t>(std::min<std::uint64_t>(records_to_skip_, chunk_->records().size()));
  records_to_skip_ -= first_open_;
  const auto count_skipped = [this](const auto& items) {
    return static_cast<std::size_t>(
        std::ranges::count_if(items, [this](const auto& item) { return item.record < first_open_; }));
  };
  next_fault_ = count_skipped(chunk_->faults());
  next_notice_ = count_skipped(chunk_->notices());
  next_origin_ = count_skipped(chunk_->origins());
  next_key_change_ = count_skipped(chunk_->key_changes());
  return first_open_;
}

// What take_record() would do for the usual chunk, in which each record is a step.
std::uint32_t StepAssembler::take_lone_records(std::uint32_t record) {
  const std::span<const InputRecord> records = chunk_->records();
  Step* const steps = chunk_->steps_to_number().data();
  StepClock clock = clock_;
  for (; record < records.size() && records[record].link == Link::kAlone; ++record) steps[record] = clock.next();
  clock_ = clock;
  memory_.has_steps = memory_.has_steps || record > first_open_;
  return first_open_ = record;
}

bool StepAssembler::take_record(std::uint32_t record) {
  const InputRecord& input = chunk_->records()[record];
  const bool has_no_step = input.link == Link::kUnreadable || input.link == Link::kBreak;

  if (open_ == Open::kTagged && input.link != Link::kUnreadable) {
    if (input.link == Link::kBreak || (input.link == Link::kTagged && input.tag == tag_)) {
      is_spoiled_ = is_spoiled_ || !pending_faults_.empty();
      report(pending_faults_);
    } else {
      close(record);
    }
  } else if (open_ == Open::kBegun && input.link == Link::kBegin) {
    close_uncommitted(record);
  }
  if (closing_ || is_halted_) return !closing_;

  if (open_ == Open::kNothing) {
    if (input.link == Link::kTagged) open(Open::kTagged, record);
    // Where transactions are marked, an unreadable record may have been the mark.
    if (input.link == Link::kBegin || (has_no_step && memory_.marks_transactions)) open(Open::kBegun, record);
  }
  if (open_ == Open::kBegun && input.tag == 0) chunk_->tag_record(record, tag_);
  if (next_origin_ < chunk_->origins().size()) check_origins(record);
  if (next_key_change_ < chunk_->key_changes().size()) link_key_changes(record);
  if (input.is_bad && !is_halted_) take_fault(record);
  if (is_halted_) return true;

  if (input.link == Link::kRollback || (input.link == Link::kCommit && open_ == Open::kNothing)) {
    begin_closing({kNoStep, record + 1, false});
  } else if (open_ == Open::kNothing || input.link == Link::kCommit) {
    close(record + 1);
  }
  return true;
}

void StepAssembler::take_fault(std::uint32_t record) {
  pending_faults_.push_back({chunk_, &chunk_->faults()[next_fault_++]});
  if (open_ == Open::kTagged && chunk_->records()[record].link == Link::kUnreadable) return;
  is_spoiled_ = is_spoiled_ || chunk_->records()[record].link != Link::kSkippable;
  report(pending_faults_);
}

void StepAssembler::check_origins(std::uint32_t record) {
  for (; next_origin_ < chunk_->origins().size() && chunk_->origins()[next_origin_].record == record; ++next_origin_) {
    const DecodedChunk::Origin& seen = chunk_->origins()[next_origin_];
    std::string& origin = memory_.origins[seen.table];
    // One of the two may lack its database.
    if (origin.empty() || seen.name.ends_with('.' + origin)) origin = seen.name;
    if (origin == seen.name || origin.ends_with('.' + seen.name) || is_halted_) continue;
    reject(chunk_->place_of(chunk_->records()[record].line),
           fmt::format("table '{}' would mix the rows of {} and {}; choose one by its full name, as in "
                       "[table.\"{}\"] or feed --table {}",
                       plan_.tables[seen.table].name, origin, seen.name, origin, origin),
           chunk_->kept_text(record), true);
  }
}

void StepAssembler::link_key_changes(std::uint32_t record) {
  const std::span<const DecodedChunk::KeyChange> changes = chunk_->key_changes();
  for (; next_key_change_ < changes.size() && changes[next_key_change_].record == record; ++next_key_change_) {
    const DecodedChunk::KeyChange& change = changes[next_key_change_];
    if (chunk_->records()[record].is_bad) continue;
    if (Handoff* handoff = handoff_before(change)) chunk_->link(change, *handoff);
  }
}

// The delete counts only if it is in the open step, where no shard can have read it yet.
Handoff* StepAssembler::handoff_before(const DecodedChunk::KeyChange& change) {
  const auto handoff_of = [&change](DecodedChunk& chunk, std::uint32_t record) {
    return chunk.records()[record].is_bad ? nullptr : chunk.handoff_of_delete(change.table, record);
  };
  if (change.record > 0) return change.record > first_open_ ? handoff_of(*chunk_, change.record - 1) : nullptr;
  const Segment* previous = held_.last_with_records();
  return previous != nullptr ? handoff_of(*previous->chunk, previous->end_record - 1) : nullptr;
}

void StepAssembler::report_notices(std::uint32_t record) {
  for (; next_notice_ < chunk_->notices().size() && chunk_->notices()[next_notice_].record <= record; ++next_notice_) {
    const DecodedChunk::Notice& notice = chunk_->notices()[next_notice_];
    observer_.notice(chunk_->place_of(notice.line), notice.kind, notice.text, notice.count);
  }
}

void StepAssembler::open(Open kind, std::uint32_t record) {
  KEYFOLD_ASSERT(open_ == Open::kNothing && !is_spoiled_, "a source has one open step");
  open_ = kind;
  tag_ = kind == Open::kBegun ? ++begun_count_ : chunk_->records()[record].tag;
  memory_.marks_transactions = memory_.marks_transactions || kind == Open::kBegun;
}

void StepAssembler::close(std::uint32_t end_record) {
  const Step step = is_spoiled_ ? kNoStep : clock_.next();
  if (!pending_faults_.empty() && !plan_.skips_bad_input) end_record = end_before(pending_faults_.front());
  begin_closing({step, end_record, is_spoiled_});
}

// Shortens the open step, so that a resumed run meets the bad record again. Gives its end in the current chunk.
std::uint32_t StepAssembler::end_before(const HeldFault& held) {
  if (held.chunk == chunk_) return held.fault->record;
  held_.cut_at(*held.chunk, held.fault->record);
  if (chunk_) chunk_->never_report_applied();
  return 0;
}

void StepAssembler::close_uncommitted(std::uint32_t end_record) {
  if (!is_spoiled_) {
    const DecodedChunk& chunk = held_.empty() ? *chunk_ : *held_.front().chunk;
    const std::uint32_t begin = held_.empty() ? first_open_ : held_.front().first_record;
    reject(chunk.place_of(chunk.records()[begin].line), "the transaction that begins here has no commit", {},
           !plan_.skips_bad_input);
    is_spoiled_ = true;
  }
  if (!is_halted_) close(end_record);
}

void StepAssembler::begin_closing(const Closing& closing) {
  if (held_.has_stowed()) {
    closing_ = closing;
  } else {
    finish_closing(closing);
  }
}

void StepAssembler::finish_closing(const Closing& closing) {
  while (!held_.empty()) release_held(closing);
  if (chunk_) assign(*chunk_, first_open_, closing.end_record, closing);
  first_open_ = closing.end_record;
  open_ = Open::kNothing;
  is_spoiled_ = is_noted_step_open_ = false;
  memory_.has_steps = memory_.has_steps || closing.step != kNoStep;
  if (!pending_faults_.empty()) report(pending_faults_);
}

void StepAssembler::release_held(const Closing& closing) {
  Segment segment = held_.take_front();
  assign(*segment.chunk, segment.first_record, segment.end_record, closing);
  segment.chunk->report_applied(segment.end_record);
  if (closing.step != kNoStep) out_->push_back(std::move(segment));
}

void StepAssembler::assign(DecodedChunk& chunk, std::uint32_t first_record, std::uint32_t end_record,
                           const Closing& closing) {
  if (closing.reports_skipped) report_skipped(chunk, first_record, end_record);
  for (std::uint32_t record = first_record; record < end_record; ++record) {
    KEYFOLD_ASSERT(chunk.steps_to_number()[record] == kNoStep, "a record is in one step");
    if (!chunk.records()[record].is_bad) chunk.steps_to_number()[record] = closing.step;
  }
  if (closing.step != kNoStep && !chunk.logged_changes().empty()) drop_replays(chunk, first_record, end_record);
}

// Only now, since a checkpoint must not hold the positions of a step that is still open.
void StepAssembler::drop_replays(DecodedChunk& chunk, std::uint32_t first_record, std::uint32_t end_record) {
  const std::span<const LoggedChange> changes = chunk.logged_changes();
  auto change = std::ranges::lower_bound(changes, first_record, {}, &LoggedChange::record);
  for (; change != changes.end() && change->record < end_record; ++change) {
    if (chunk.records()[change->record].is_bad || replays_.admit(*change)) continue;
    chunk.steps_to_number()[change->record] = kNoStep;
    chunk.release_handoffs(change->record);
    observer_.notice(chunk.place_of(chunk.records()[change->record].line), NoticeKind::kWarnOnce,
                     "dropping changes that are sent again", 1);
  }
}

void StepAssembler::report(std::vector<HeldFault>& faults) {
  for (const auto& [chunk, fault] : faults) {
    if (is_halted_) break;
    if (fault->continues_previous) {
      observer_.drop_with_bad_record(chunk->place_of(fault->line), fault->cause, fault->text);
    } else {
      reject(chunk->place_of(fault->line), fault->cause, fault->text, !plan_.skips_bad_input);
    }
  }
  faults.clear();
}

void StepAssembler::reject(Place place, std::string_view cause, std::string_view text, bool ends_run) {
  stats_.bad_records.add();
  observer_.reject_record(place, cause, text, ends_run);
  is_halted_ = ends_run;
}

void StepAssembler::report_skipped(const DecodedChunk& chunk, std::uint32_t first_record, std::uint32_t end_record) {
  for (std::uint32_t record = first_record; record < end_record; ++record) {
    if (chunk.records()[record].is_bad || chunk.kept_text(record).empty()) continue;
    observer_.drop_with_bad_record(chunk.place_of(chunk.records()[record].line),
                                   "skipped with a bad record of the same transaction", chunk.kept_text(record));
  }
}

}  // namespace keyfold
