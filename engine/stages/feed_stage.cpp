#include "engine/stages/feed_stage.h"

#include "engine/stages/ledger.h"
#include "engine/stages/pending_writes.h"
#include "engine/stages/row_store.h"
#include "engine/stages/saved_forms.h"

namespace keyfold {

template <bool kKeepsRows>
class FeedStage final : public RoundStage {
 public:
  FeedStage(const ShardContext& context, std::uint32_t table)
      : RoundStage(context, table),
        stats_(context.stats.tables[table]),
        view_(context.run.plan.view_of_feed(table)),
        body_(context.run.plan.body_of_feed(table)),
        saved_(context.store, {Owner::Kind::kTable, table}),
        rows_(context, table, make_codec()),
        ledger_(context, view_, make_orphan_form(table)),
        pending_(context.store, rows_.keys()) {}

  [[nodiscard]] Turn run() override { return driver_.run(*this); }

  void adopt(Key key, Digest digest) override {
    ledger_.put_orphan(key.bytes, hash_of(key.bytes),
                       {.sent = {digest}, .key_is_json = key.is_json, .is_adopted = true});
  }

  void prefetch_restored(std::uint64_t hash, bool has_slot) const override { rows_.keys().prefetch(hash, has_slot); }

  void restore(Owner::Kind kind, std::string_view key, std::uint64_t hash, std::string_view payload) override {
    const Ref ref = rows_.find_or_insert(key, hash);
    if (ledger_.has_orphans()) take_orphan(key, hash);
    bool is_adopted = true;
    if (kind == Owner::Kind::kRows) {
      restore_row(ref, WireReader(payload));
    } else if (kind == Owner::Kind::kView) {
      is_adopted = restore_sent(ref, payload);
    } else {
      pending_.withdraw(ref);
      clear_row(ref);
      rows_.entry(ref).sent = {};
      if (!payload.empty()) load_entry(ref, WireReader(payload), false);
    }
    const Entry& entry = rows_.entry(ref);
    if (rows_.is_held(ref) || (entry.is_sent() && entry.pending != 0)) return;
    if (entry.is_sent() && !is_adopted) return pending_.keep_copy(pending_.find_or_add(ref), {});
    ledger_.put_orphan(key, hash, {.sent = {entry.sent}, .key_is_json = entry.key_is_json, .is_adopted = true});
    pending_.withdraw(ref);
    rows_.keys().discard(ref);
  }

 private:
  friend RoundDriver;

  struct Nothing {};
  struct Entry {
    [[nodiscard]] bool is_sent() const { return sent != Digest{}; }

    Digest sent;  // The ledger's entry.
    [[no_unique_address]] std::conditional_t<kKeepsRows, Row, Nothing> row;
    std::uint32_t pending = 0;
    std::uint16_t key_size = 0;
    std::uint8_t reset_mark = 0;
    bool key_is_json = false;
  };

  // Its writes outlive the chunks that they came in.
  [[nodiscard]] bool is_deferring() const { return driver_.is_step_left_open() || is_withheld_; }

  // These are for RoundDriver.
  bool write(Op& op, const DecodedChunk& chunk) {
    const Ref ref = rows_.hold(chunk.key_of(op), op.key_hash);
    Entry& entry = rows_.entry(ref);
    if (ledger_.has_orphans() && entry.pending == 0 && !entry.is_sent()) take_orphan(chunk.key_of(op), op.key_hash);
    std::string_view value;
    if constexpr (kKeepsRows) {
      const bool is_new_value = entry.pending == 0 && op.digest != Digest{} && op.digest != entry.sent;
      if (is_new_value || !entry.row.has_same_parts(op.row)) {
        set_row(ref, std::move(op.row));
        rows_.mark_dirty(ref);
      }
      value = entry.row.part(body_);
    } else {
      value = chunk.value_of(op);
    }
    Digest digest = op.digest;
    if (entry.pending == 0 && entry.is_sent()) {
      // With coalescing, the decoder leaves digests zero, since most values are replaced before they are sent.
      if (digest == Digest{}) digest = digest_of(value);
      if (digest == entry.sent) {
        ledger_.count_unchanged();
        return true;
      }
    }
    entry.key_is_json = op.key_is_json;
    PendingWrite& write = pending_for(ref);
    write.digest = digest;
    write.value = value;
    if (!kKeepsRows && is_deferring()) pending_.keep_copy(write, value);
    return true;
  }

  bool erase(const Op& op, const DecodedChunk& chunk) {
    KEYFOLD_ASSERT(op.kind == OpKind::kErase, "a plain feed takes no change log");
    if (!driver_.admits(op, chunk, chunk.key_of(op), op.key_hash)) return true;
    driver_.release(*this, rows_.find(chunk.key_of(op), op.key_hash), chunk.key_of(op));
    return true;
  }

  void remove(Ref ref) {
    pending_.keep_copy(pending_for(ref), {});
    set_row(ref, {});
    // Forgetting keys that came and went keeps a long window's memory in proportion to live keys.
    if (!rows_.entry(ref).is_sent() && is_deferring()) {
      pending_.withdraw(ref);
      rows_.erase(ref);
    }
  }

  void erase_unheld(Ref ref, std::string_view key) {
    if (ref == Arena::kNone && ledger_.has_orphans()) ref = take_orphan(key, hash_of(key));
    if (ref == Arena::kNone) {
      stats_.unchanged.add();
    } else {
      remove(ref);
    }
  }

  // Restored writes need no replay: they are pending already.
  bool execute(const Round& round, WorkBudget& /*budget*/) {
    if (round.command == Round::Command::kPrune) ledger_.prune();
    if (round.command == Round::Command::kReplayRows) is_withheld_ = round.is_rehearsal;
    if (!round.withheld_views.empty()) is_withheld_ = round.withheld_views[view_];
    return true;
  }

  bool close_step(WorkBudget& budget) {
    const auto publish = [this](Ref ref, const PendingWrite& write) {
      KEYFOLD_ASSERT(write.value.empty() || rows_.is_held(ref), "only a key that a source holds has a value");
      Entry& entry = rows_.entry(ref);
      Sent sent{entry.sent};
      ledger_.publish(sent, {rows_.keys().key(ref), entry.key_is_json}, write.value, write.digest, driver_.step());
      entry.sent = sent.digest;
      rows_.mark_dirty(ref);
      if (write.value.empty() && !rows_.is_held(ref)) rows_.erase(ref);
    };
    return is_withheld_ || (pending_.drain(budget, publish) && ledger_.close_step(driver_.step(), budget));
  }

  // The ledger looks at how a value starts. In a window, each value is copied over its key's last one.
  void prefetch(LookAhead<Op> ahead, const DecodedChunk& chunk) const {
    if constexpr (kKeepsRows) {
      ahead.by(1, [this](const Op& op) {
        const Ref ref = rows_.keys().guess(op.key_hash);
        const bool is_compared = op.digest == Digest{};
        is_compared ? op.row.prefetch() : op.row.prefetch_header();
        if (ref == Arena::kNone) return;
        is_compared ? rows_.entry(ref).row.prefetch_to_count() : rows_.entry(ref).row.prefetch_header();
      });
    } else if (!driver_.is_step_left_open()) {
      ahead.by(1, [&](const Op& op) { prefetch_line(chunk.value_of(op).data()); });
    }
    if (!driver_.is_step_left_open()) return;
    const auto pending_of = [this](const Op& op) {
      const Ref ref = rows_.keys().guess(op.key_hash);
      return ref == Arena::kNone ? nullptr : pending_.find(ref);
    };
    ahead.by(1, [&](const Op& op) { prefetch_line(pending_of(op)); });
    if constexpr (!kKeepsRows) {
      ahead.by(0, [&](const Op& op) {
        const PendingWrite* write = pending_of(op);
        const std::string_view value = chunk.value_of(op).substr(0, 1024);
        for (std::size_t offset = 0; offset < value.size(); offset += 64) {
          prefetch_line(value.data() + offset);
          if (write != nullptr && offset < write->value.size()) prefetch_line_to_write(write->value.data() + offset);
        }
      });
    }
  }

  void update_stats() override {
    const StateMap<Entry>& keys = rows_.keys();
    const std::size_t bytes_per_key = rows_.saved_bytes_per_key() + sizeof(Digest) + 1;
    stats_.keys.set(keys.size() + ledger_.orphan_count());
    stats_.bytes.set(keys.size_bytes() + row_bytes_ + ledger_.size_bytes() + pending_.size_bytes());
    // A saved row lacks its header and its own copy of the key.
    const std::size_t unsaved_bytes = std::min(row_bytes_, keys.key_bytes() + (keys.cached_count() * 8));
    stats_.saved_bytes.set(keys.key_bytes() + (keys.cached_count() * bytes_per_key) + keys.uncached_bytes() +
                           row_bytes_ - unsaved_bytes + ledger_.saved_bytes(bytes_per_key) + pending_.copied_bytes());
  }

  // Moves the key's orphan into the row store. kNone if it has none.
  Ref take_orphan(std::string_view key, std::uint64_t hash) {
    const std::optional<Ledger::Orphan> orphan = ledger_.take_orphan(key, hash);
    if (!orphan) return Arena::kNone;
    const Ref ref = rows_.find_or_insert(key, hash);
    rows_.entry(ref).sent = orphan->sent.digest;
    rows_.entry(ref).key_is_json = orphan->key_is_json;
    return ref;
  }

  PendingWrite& pending_for(Ref ref) {
    if (is_deferring()) rows_.mark_dirty(ref);
    return pending_.find_or_add(ref);
  }

  void set_row([[maybe_unused]] Ref ref, [[maybe_unused]] Row row) {
    if constexpr (kKeepsRows) {
      row_bytes_ += row.size_bytes() - rows_.entry(ref).row.size_bytes();
      rows_.entry(ref).row = std::move(row);
    }
  }
  // Null if it has none, as in state of format 1.
  [[nodiscard]] const Row* row_of([[maybe_unused]] Ref ref) const {
    if constexpr (kKeepsRows) return rows_.entry(ref).row ? &rows_.entry(ref).row : nullptr;
    return nullptr;
  }
  void clear_row(Ref ref) {
    set_row(ref, {});
    rows_.clear_holders(ref);
  }

  // The rest is for checkpoints and the store.
  [[nodiscard]] EntryCodec make_codec() {
    return {&saved_, [this](Ref ref, ByteBuffer& out) { save_entry(ref, out); },
            [this](Ref ref, WireReader fields) { load_entry(ref, fields, true); },
            [this](Ref ref, Serializer& serializer) { serializer(rows_.entry(ref).reset_mark); }};
  }

  [[nodiscard]] Ledger::OrphanForm make_orphan_form(std::uint32_t table) {
    const auto save = [no_holders = rows_.no_holders()](const Ledger::Orphan& orphan, ByteBuffer& out) {
      out.append(no_holders);
      SavedFeedEntry{orphan.sent.digest, orphan.key_is_json}.put(out);
    };
    const auto load = [holder_bytes = rows_.no_holders().size()](WireReader fields) {
      fields.raw(holder_bytes);
      const SavedFeedEntry saved = SavedFeedEntry::read(fields);
      return Ledger::Orphan{.sent = {saved.sent}, .key_is_json = saved.key_is_json, .is_adopted = true};
    };
    return {{Owner::Kind::kTable, table}, saved_, save, load};
  }

  void save_entry(Ref ref, ByteBuffer& out) const {
    const Entry& entry = rows_.entry(ref);
    const PendingWrite* write = pending_.find(ref);
    const Row* row = row_of(ref);
    out.append(rows_.holders(ref));
    SavedFeedEntry{entry.sent, entry.key_is_json, write != nullptr, row != nullptr,
                   write != nullptr ? write->value : std::string_view()}
        .put(out);
    if (row != nullptr) put_row_parts(out, *row);
  }

  void load_entry(Ref ref, WireReader fields, bool is_from_store) {
    rows_.set_holders(ref, fields);
    const SavedFeedEntry saved = SavedFeedEntry::read(fields);
    rows_.entry(ref).sent = saved.sent;
    rows_.entry(ref).key_is_json = saved.key_is_json;
    if (saved.has_row) load_row(ref, fields);
    if (!saved.is_pending) return;
    PendingWrite& write = pending_.find_or_add(ref);
    write.is_on_tape = is_from_store;
    pending_.keep_copy(write, saved.value);
    if (saved.has_row) send_row_again(ref);
  }

  void load_row(Ref ref, WireReader fields) {
    Row row = read_row_parts(fields, {rows_.keys().key(ref), rows_.entry(ref).key_is_json}, parts_);
    if (!kKeepsRows || row.part_count() <= body_) throw std::runtime_error("a saved row does not fit its table");
    set_row(ref, std::move(row));
  }

  void send_row_again(Ref ref) {
    PendingWrite& write = pending_.find_or_add(ref);
    write.digest = {};
    write.value = row_of(ref) != nullptr ? row_of(ref)->part(body_) : std::string_view();
  }

  // These two take the halves of an entry from another plan, or from the topic. Each leaves the key pending.
  void restore_row(Ref ref, WireReader fields) {
    clear_row(ref);
    if (!fields.empty()) {
      rows_.set_holders(ref, fields);
      rows_.entry(ref).key_is_json = (fields.number() & kRowKeyIsJson) != 0;
      load_row(ref, fields);
    }
    send_row_again(ref);
  }
  // True if it is adopted.
  bool restore_sent(Ref ref, std::string_view payload) {
    const SavedSent saved = payload.empty() ? SavedSent() : SavedSent::read(WireReader(payload));
    rows_.entry(ref).sent = saved.digest;
    if (row_of(ref) != nullptr) send_row_again(ref);
    if (!rows_.is_held(ref)) {
      rows_.entry(ref).key_is_json = saved.key_is_json;
      pending_.withdraw(ref);
    }
    return saved.is_adopted;
  }

  void save_rows(Save& save) override {
    saved_.begin(save);
    ledger_.save(save);
    rows_.keys().save(save);
    saved_.end();
  }
  void spill_rows() override {
    pending_.spill([this] { rows_.spill(); });
    ledger_.spill();
    row_bytes_ = 0;
  }
  void transfer_rows(Serializer& serializer) override { serializer(rows_, ledger_); }

  TableStats& stats_;
  const std::uint32_t view_;
  const PartIndex body_;
  SavedEntries saved_;
  RowStore<Entry> rows_;
  Ledger ledger_;
  PendingWrites<Entry> pending_;
  std::size_t row_bytes_ = 0;
  bool is_withheld_ = false;
  std::vector<std::string_view> parts_;
};

std::unique_ptr<RoundStage> make_feed_stage(const ShardContext& context, std::uint32_t table) {
  if (context.run.plan.keeps_feed_rows) return std::make_unique<FeedStage<true>>(context, table);
  return std::make_unique<FeedStage<false>>(context, table);
}

}  // namespace keyfold
