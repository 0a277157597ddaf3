#include "engine/stages/ledger.h"

#include <array>
#include <charconv>

namespace keyfold {
namespace {

constexpr std::size_t kMaxStepDigits = 20;
constexpr std::size_t kMaxEnvelopeBytes = std::string_view(R"({"time":,"diff":-1,"row":})").size() + kMaxStepDigits;

}  // namespace

Row row_of_text(std::string_view text) {
  return text.empty() ? Row() : Row(std::array{std::string_view(), text}, false);
}

void report_fault(const ShardContext& context, std::uint32_t view, const QueryFault& fault) {
  context.stats.views[view].faults.add();
  context.run.observer.reject_fault(context.run.plan.views[view].topic, fault);
  if (!context.run.plan.skips_bad_input) context.run.on_trouble(Trouble::kBadDocument);
}

Ledger::Ledger(const ShardContext& context, std::uint32_t view, OrphanForm form)
    : context_(context),
      view_(view),
      plan_(context.run.plan.views[view]),
      stats_(context.stats.views[view]),
      envelope_bytes_(plan_.envelope == Envelope::kDiff ? kMaxEnvelopeBytes : 0),
      form_(std::move(form)),
      encoder_(plan_.make_encoder ? plan_.make_encoder() : nullptr),
      is_special_(encoder_ || !context.run.plan.slice.is_whole()),
      orphans_(context.store, context.store.prefix(form_.owner, 1), make_codec()),
      due_keys_(context.store) {}

EntryCodec Ledger::make_codec() {
  return {&form_.saved, [this](Ref ref, ByteBuffer& out) { form_.save(orphans_.entry(ref), out); },
          [this](Ref ref, WireReader fields) { set_orphan(ref, form_.load(fields)); }};
}

bool Ledger::is_in_slice(Key key) const {
  const Slice slice = context_.run.plan.slice;
  return slice.is_whole() || slice.owns_key(key, plan_.partition_count, plan_.encodes_keys ? encoder_.get() : nullptr);
}

bool Ledger::is_up_to_date(Digest sent, Key key, std::string_view text) const {
  if (!is_in_slice(key)) return true;
  if (text.empty()) return sent == Digest{};
  if (!encoder_ || is_fault(text)) return digest_of(text) == sent;
  const EncodedRecord encoded = encoder_->encode(key, text);
  return encoded.fault.empty() && digest_of(encoded.value) == sent;
}

bool Ledger::publish_encoded(Sent& sent, Key key, std::string_view text) {
  if (!text.empty() && is_fault(text)) {
    reject(key, text);
    return false;
  }
  const EncodedRecord encoded = text.empty() && !sent.exists() ? EncodedRecord() : encoder_->encode(key, text);
  if (!encoded.fault.empty()) {
    report_fault(context_, view_, {.key = key.bytes, .cause = encoded.fault, .is_of_encoding = true});
    return false;
  }
  const Digest digest = text.empty() ? Digest() : digest_of(encoded.value);
  if (digest == sent.digest) {
    count_unchanged();
    return false;
  }
  const std::size_t size = encoded.key.size() + encoded.value.size();
  if (size > plan_.max_record_bytes) {
    reject_large(key, text, size);
    return false;
  }
  context_.writer->write(
      {view_, kafka_partition(encoded.key, plan_.partition_count), key, text, sent.exists(), &encoded});
  (text.empty() ? stats_.tombstones : stats_.upserts).add();
  stats_.bytes.add(size);
  sent.digest = digest;
  return true;
}

void Ledger::send_diffs(Sent& sent, Key key, std::string_view text, Step step) {
  if (sent.text) send_diff(key, step, "-1", sent.text.value());
  if (!text.empty()) send_diff(key, step, "1", text);
  sent.text = row_of_text(text);
}

void Ledger::send_diff(Key key, Step step, std::string_view diff, std::string_view text) {
  scratch_.clear();
  scratch_.append(R"({"time":)");
  char* digits = scratch_.room(kMaxStepDigits);
  scratch_.commit(static_cast<std::size_t>(std::to_chars(digits, digits + kMaxStepDigits, step).ptr - digits));
  scratch_.append(R"(,"diff":)");
  scratch_.append(diff);
  scratch_.append(R"(,"row":)");
  scratch_.append(text);
  scratch_.append('}');
  send(key, scratch_.view(), false);
}

void Ledger::reject(Key key, std::string_view text) {
  if (is_fault(text)) {
    report_fault(context_, view_, {.key = key.bytes, .cause = text.substr(1)});
  } else {
    reject_large(key, text, key.bytes.size() + text.size());
  }
}

void Ledger::reject_large(Key key, std::string_view text, std::size_t size_bytes) {
  stats_.too_large.add();
  context_.run.observer.reject_document(plan_.topic, key.bytes, text, size_bytes, plan_.max_record_bytes);
  if (!context_.run.plan.skips_bad_input) context_.run.on_trouble(Trouble::kBadDocument);
}

void Ledger::put_orphan(std::string_view key, std::uint64_t hash, Orphan orphan) {
  if (!orphan.sent.exists()) {
    std::ignore = take_orphan(key, hash);
    return;
  }
  const Ref ref = orphans_.find_or_insert(key, hash);
  if (orphan.is_unsaved) orphans_.mark_dirty(ref);
  needs_scan_ = needs_scan_ || !orphan.is_adopted;
  adopted_count_ += int{orphan.is_adopted} - int{orphans_.entry(ref).is_adopted};
  set_orphan(ref, std::move(orphan));
  peak_orphan_count_ = std::max<std::size_t>(peak_orphan_count_, orphans_.size());
}

void Ledger::set_orphan(Ref ref, Orphan orphan) {
  Orphan& place = orphans_.entry(ref);
  text_bytes_ += orphan.sent.text.size_bytes() - place.sent.text.size_bytes();
  orphan.key_size = place.key_size;
  place = std::move(orphan);
}

std::optional<Ledger::Orphan> Ledger::take_orphan(std::string_view key, std::uint64_t hash) {
  const Ref ref = has_orphans() ? orphans_.find(key, hash) : Arena::kNone;
  if (ref == Arena::kNone) return std::nullopt;
  Orphan orphan = std::move(orphans_.entry(ref));
  orphan.is_unsaved = orphans_.is_dirty(ref);
  text_bytes_ -= orphan.sent.text.size_bytes();
  adopted_count_ -= int{orphan.is_adopted};
  orphans_.discard(ref);
  // A map never gives memory back, and a few adopted keys may stay for good.
  if (orphans_.size() * 64 <= peak_orphan_count_) {
    orphans_.compact();
    peak_orphan_count_ = orphans_.size();
  }
  return orphan;
}

// A checkpoint may come before the step closes, and must remember the delete.
void Ledger::delete_orphan(std::string_view key) {
  const Ref ref = has_orphans() ? orphans_.find(key) : Arena::kNone;
  if (ref == Arena::kNone || !std::exchange(orphans_.entry(ref).is_adopted, false)) return;
  --adopted_count_;
  orphans_.mark_dirty(ref);
  due_keys_.push(key);
}

bool Ledger::send_due_tombstones(Step step, WorkBudget& budget) {
  const auto list_if_due = [this](Ref ref) {
    if (prunes_ || !orphans_.entry(ref).is_adopted) due_keys_.push(orphans_.key(ref));
  };
  if (needs_scan_ && has_orphans() && !orphans_.scan(budget, list_if_due)) return false;
  needs_scan_ = prunes_ = false;

  return due_keys_.drain(budget, [&](std::string_view key, char /*item*/) {
    std::optional<Orphan> orphan = take_orphan(key, hash_of(key));
    if (!orphan) return true;
    publish(orphan->sent, {key, orphan->key_is_json}, {}, {}, step);
    form_.saved.erase(key);
    return true;
  });
}

void Ledger::spill() {
  orphans_.spill();
  text_bytes_ = 0;
}

}  // namespace keyfold
