#include "engine/stages/root_documents.h"

#include "engine/stages/saved_forms.h"

namespace keyfold {
namespace {

constexpr std::size_t kSavedSentBytes = sizeof(Digest) + 4;

std::size_t saved_bytes_of(Key key, const Sent& sent) {
  return sent.exists() ? key.bytes.size() + kSavedSentBytes + sent.text.size_bytes() : 0;
}

void save_view_orphan(const Ledger::Orphan& orphan, ByteBuffer& out) {
  SavedSent{orphan.key_is_json, orphan.is_adopted, orphan.sent.digest, orphan.sent.text ? orphan.sent.text.value() : ""}
      .put(out);
}

Ledger::Orphan load_view_orphan(WireReader fields) {
  const SavedSent saved = SavedSent::read(fields);
  return {.sent = {saved.digest, row_of_text(saved.text)},
          .key_is_json = saved.key_is_json,
          .is_adopted = saved.is_adopted};
}

}  // namespace

RootDocuments::RootDocuments(const ShardContext& context, std::uint32_t view, DocumentStore& documents,
                             std::optional<PartIndex> key_part)
    : context_(context),
      stats_(context.stats.views[view]),
      has_checkpoints_(context.run.checkpointer != nullptr),
      key_part_(key_part),
      saved_(context.store, {Owner::Kind::kView, view}),
      ledger_(context, view, {{Owner::Kind::kView, view}, saved_, save_view_orphan, load_view_orphan}),
      documents_(documents),
      numbers_(
          context.store, context.store.prefix({Owner::Kind::kOperator, context.run.plan.root_of(view)}),
          {.transfer = [this](Arena::Ref ref, Serializer& serializer) { serializer(numbers_.entry(ref).number); }}) {
  documents.set_put_saved([this](const Document& document, ByteBuffer& out) {
    const std::string_view payload = has_checkpoints_ ? payload_of(document) : std::string_view();
    put_bytes(out, payload);
    if (!payload.empty()) put_bytes(out, key_of(document.row).bytes);
  });
}

void RootDocuments::add_row(std::uint32_t number, Document& document, Key key) {
  KEYFOLD_ASSERT(document.sent == Digest{}, "a row's number is used again only after its tombstone");
  if (context_.is_rehearsing) numbers_.entry(numbers_.find_or_insert(key.bytes, hash_of(key.bytes))).number = number;
  if (!ledger_.has_orphans()) return;
  std::optional<Ledger::Orphan> orphan = ledger_.take_orphan(key.bytes, hash_of(key.bytes));
  if (!orphan) return;
  saved_bytes_ += saved_bytes_of(key, orphan->sent);
  keep_sent(document, std::move(orphan->sent));
  // It may be saved as adopted, which it no longer is. And a copy may have passed this document.
  if (saved_.is_on() && (orphan->is_adopted || orphan->is_unsaved || next_to_copy_ > 0))
    documents_.mark_dirty(number, document);
}

void RootDocuments::publish(std::uint32_t number, Document& document, std::string_view text, Step step) {
  const Key key = key_of(document.row);
  Sent sent = take_sent(document);
  const std::size_t old_bytes = has_checkpoints_ ? saved_bytes_of(key, sent) : 0;
  if (ledger_.publish(sent, key, text, {}, step) && has_checkpoints_) {
    saved_bytes_ += saved_bytes_of(key, sent) - old_bytes;
    if (!sent.exists()) {
      saved_.erase(key.bytes);
    } else if (saved_.is_on()) {
      documents_.mark_dirty(number, document);
    }
  }
  keep_sent(document, std::move(sent));
}

void RootDocuments::abandon(Document& document) {
  const Key key = key_of(document.row);
  if (context_.is_rehearsing) numbers_.erase(numbers_.find(key.bytes));
  if (document.sent == Digest{}) return;
  Sent sent = take_sent(document);
  saved_bytes_ -= saved_bytes_of(key, sent);
  ledger_.put_orphan(key.bytes, hash_of(key.bytes),
                     {.sent = std::move(sent), .key_is_json = key.is_json, .is_unsaved = !context_.is_rehearsing});
}

void RootDocuments::keep_sent(Document& document, Sent sent) {
  document.sent = sent.digest;
  if (ledger_.is_diff()) documents_.result(document) = std::move(sent.text);
}

bool RootDocuments::close_step(Step step, WorkBudget& budget) {
  if (!ledger_.close_step(step, budget)) return false;
  update_stats();
  return true;
}

void RootDocuments::adopt(Key key, Digest digest) {
  KEYFOLD_ASSERT(!context_.is_rehearsing, "nothing is adopted after a rehearsal");
  ledger_.put_orphan(key.bytes, hash_of(key.bytes), {.sent = {digest}, .key_is_json = key.is_json, .is_adopted = true});
  update_stats();
}

// Rows get their numbers only when they are replayed, so every entry begins as an orphan.
std::uint32_t RootDocuments::restore(std::string_view key, std::uint64_t hash, std::string_view payload) {
  ledger_.put_orphan(key, hash, payload.empty() ? Ledger::Orphan() : load_view_orphan(WireReader(payload)));
  const Arena::Ref ref = numbers_.size() > 0 ? numbers_.find(key, hash) : Arena::kNone;
  const std::uint32_t number = ref == Arena::kNone ? 0 : numbers_.entry(ref).number;
  if (number != 0) {
    Document& document = documents_.at(number);
    saved_bytes_ -= saved_bytes_of({key}, take_sent(document));
    add_row(number, document, {key});
  }
  update_stats();
  return number;
}

void RootDocuments::spill() {
  ledger_.spill();
  numbers_.spill();
}

void RootDocuments::save(Save& save) {
  saved_.begin(save);
  ledger_.save(save);
  if (!saved_.is_on()) return;
  const auto save_row = [&](const Document& document) {
    if (document.sent != Digest{}) saved_.add(key_of(document.row).bytes, payload_of(document), save);
  };
  documents_.take_dirty([&](const Document& document) {
    if (!save.is_everything()) save_row(document);
  });
  for (std::uint32_t number = 0; save.is_everything() && number < documents_.size(); ++number)
    save_row(documents_.at(number));
  if (save.is_copying()) copy_some(save);
  saved_.end();
}

void RootDocuments::copy_some(Save& save) {
  if (save.kind == Saving::kBeginCopy) next_to_copy_ = 0;
  for (; next_to_copy_ < documents_.size() && save.copy_bytes > 0; ++next_to_copy_, --save.copy_bytes) {
    documents_.prefetch_rows(next_to_copy_ + 8);
    const Document& document = documents_.at(next_to_copy_);
    if (document.sent != Digest{}) saved_.add_copy(key_of(document.row).bytes, payload_of(document), save);
  }
  save.is_copy_whole = save.is_copy_whole && next_to_copy_ == documents_.size();
}

void RootDocuments::transfer(Serializer& serializer) {
  serializer(ledger_, saved_bytes_);
  update_stats();
}

std::string_view RootDocuments::payload_of(const Document& document) {
  scratch_.clear();
  if (document.sent == Digest{}) return {};
  SavedSent{key_of(document.row).is_json, false, document.sent,
            ledger_.is_diff() ? documents_.result(document).value() : ""}
      .put(scratch_);
  return scratch_.view();
}

void RootDocuments::update_stats() {
  if (has_checkpoints_) stats_.saved_bytes.set(saved_bytes_ + ledger_.saved_bytes(kSavedSentBytes));
}

}  // namespace keyfold
