// What one shard of a view has sent, and sending only what differs from it. Every record goes through here.
//
// Owned by the view's last stage. That stage keeps each key's Sent beside its row, so that one cache miss finds both.
// The ledger itself keeps the *orphans*: entries that were restored, or adopted from the topic, and have no row yet. A
// row that arrives takes over its orphan. When a step closes, an orphan that is left gets a tombstone, unless it was
// adopted and has been neither deleted nor pruned.
//
//   adopt a=1, b=1, c=1
//   step 1   row a=1, delete b      b: tombstone (a is unchanged, and c is left alone)
//   step 2   prune                  c: tombstone
#pragma once

#include <functional>
#include <memory>
#include <optional>
#include <string>

#include "engine/stages/stage.h"
#include "engine/state/state_map.h"
#include "engine/state/tape_queue.h"

namespace keyfold {

// What the topic holds for one key.
struct Sent {
  [[nodiscard]] bool exists() const { return digest != Digest{}; }

  Digest digest{};  // Zero for no document.
  Row text{};       // Only for the diff envelope, which sends it again when it changes.
};

class Ledger {
 public:
  struct Orphan {
    Sent sent;
    std::uint16_t key_size = 0;
    bool key_is_json = false;
    bool is_adopted = false;
    bool is_unsaved = false;  // Only as take_orphan() gives it.
  };
  // Orphans are saved among the entries of the stage, in its form.
  struct OrphanForm {
    Owner owner;
    SavedEntries& saved;
    std::function<void(const Orphan&, ByteBuffer&)> save;
    std::function<Orphan(WireReader)> load;
  };

  Ledger(const ShardContext& context, std::uint32_t view, OrphanForm form);

  // Makes the topic hold `text` for the key, or nothing if it is empty, and updates `sent`. `digest` is the text's, or
  // zero. False if nothing was sent: the text is unchanged, or else too large or a fault, and to be tried again at its
  // next change.
  bool publish(Sent& sent, const Key& key, std::string_view text, Digest digest, Step step) {
    if (is_special_) [[unlikely]] {
      if (!is_in_slice(key)) return false;
      if (encoder_) return publish_encoded(sent, key, text);
    }
    if (text.empty()) {
      digest = {};
    } else if (digest == Digest{}) {
      digest = digest_of(text);
    }
    if (digest == sent.digest) {
      count_unchanged();
      return false;
    }
    if (!text.empty() &&
        (is_fault(text) || key.bytes.size() + text.size() + envelope_bytes_ > plan_.max_record_bytes)) {
      reject(key, text);
      return false;
    }
    if (is_diff()) {
      send_diffs(sent, key, text, step);
    } else {
      send(key, text, sent.exists());
    }
    sent.digest = digest;
    return true;
  }
  // Whether publish() would send nothing, and find no fault.
  [[nodiscard]] bool is_up_to_date(Digest sent, Key key, std::string_view text) const;
  void count_unchanged() { stats_.unchanged.add(); }
  [[nodiscard]] bool is_diff() const { return envelope_bytes_ != 0; }

  // One that holds no document takes an earlier one back.
  void put_orphan(std::string_view key, std::uint64_t hash, Orphan orphan);
  [[nodiscard]] bool has_orphans() const { return orphans_.size() > 0; }
  // Not valid after resuming from the store.
  [[nodiscard]] bool has_adopted_orphans() const { return adopted_count_ > 0; }
  void prefetch_orphan(std::uint64_t hash, bool has_slot) const { orphans_.prefetch(hash, has_slot); }
  // For a row that has arrived.
  [[nodiscard]] std::optional<Orphan> take_orphan(std::string_view key, std::uint64_t hash);
  // A source has deleted this key. Its orphan no longer counts as adopted.
  void delete_orphan(std::string_view key);
  // All orphans go when this step closes.
  void prune() { prunes_ = needs_scan_ = true; }
  // Sends the orphans' tombstones. False to be called again.
  [[nodiscard]] bool close_step(Step step, WorkBudget& budget) {
    return (!needs_scan_ && due_keys_.empty()) || send_due_tombstones(step, budget);
  }

  [[nodiscard]] std::size_t orphan_count() const { return orphans_.size(); }
  // About what they take in a checkpoint, with so many bytes each besides their keys and texts.
  [[nodiscard]] std::size_t saved_bytes(std::size_t each) const {
    return orphans_.key_bytes() + text_bytes_ + (orphans_.cached_count() * each) + orphans_.uncached_bytes();
  }
  [[nodiscard]] std::size_t size_bytes() const { return has_orphans() ? orphans_.size_bytes() + text_bytes_ : 0; }

  // See Stage.
  void save(Save& save) { orphans_.save(save); }
  void spill();
  void transfer(Serializer& serializer) { serializer(orphans_); }

 private:
  using Ref = Arena::Ref;

  // An empty value is a tombstone.
  void send(const Key& key, std::string_view value, bool replaces) {
    context_.writer->write({view_, kafka_partition(key.bytes, plan_.partition_count), key, value, replaces});
    (value.empty() ? stats_.tombstones : stats_.upserts).add();
    stats_.bytes.add(key.bytes.size() + value.size());
  }
  [[nodiscard]] bool is_in_slice(Key key) const;
  // Its digest is then that of the encoded value, as adoption takes it.
  bool publish_encoded(Sent& sent, Key key, std::string_view text);
  void send_diffs(Sent& sent, Key key, std::string_view text, Step step);
  void send_diff(Key key, Step step, std::string_view diff, std::string_view text);
  void reject(Key key, std::string_view text);
  void reject_large(Key key, std::string_view text, std::size_t size_bytes);

  [[nodiscard]] EntryCodec make_codec();
  void set_orphan(Ref ref, Orphan orphan);
  [[nodiscard]] bool send_due_tombstones(Step step, WorkBudget& budget);

  const ShardContext& context_;
  const std::uint32_t view_;
  const ViewPlan& plan_;
  ViewStats& stats_;
  const std::size_t envelope_bytes_;  // The most that is put around a document.
  const OrphanForm form_;
  const std::unique_ptr<RecordEncoder> encoder_;
  const bool is_special_;  // It has that, or sends only a slice.
  ByteBuffer scratch_;

  StateMap<Orphan> orphans_;
  std::size_t peak_orphan_count_ = 0;
  std::int64_t adopted_count_ = 0;
  std::size_t text_bytes_ = 0;
  TapeQueue<> due_keys_;     // Of orphans that get a tombstone, unless their row still arrives in this step.
  bool needs_scan_ = false;  // Some are due that `due_keys_` does not list.
  bool prunes_ = false;
};

// Counts and reports it, and stops the run unless bad input is skipped.
void report_fault(const ShardContext& context, std::uint32_t view, const QueryFault& fault);

// A row that has only a value, as Sent keeps a text.
[[nodiscard]] Row row_of_text(std::string_view text);

}  // namespace keyfold
