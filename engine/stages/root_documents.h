// The end of a view whose rows are numbered: it keeps each row's ledger entry in its document, and saves them.
//
// Owned by the root's DocumentStage.
#pragma once

#include <optional>

#include "engine/stages/document_store.h"
#include "engine/stages/ledger.h"

namespace keyfold {

class RootDocuments {
 public:
  using Document = DocumentStore::Document;

  // `key_part` is that of a row's match value, if the view's key is in that.
  RootDocuments(const ShardContext& context, std::uint32_t view, DocumentStore& documents,
                std::optional<PartIndex> key_part);

  [[nodiscard]] Key key_of(const Row& row) const { return key_part_ ? key_in_match(row.part(*key_part_)) : row.key(); }

  // The document has no row, and is about to get one with this key.
  void add_row(std::uint32_t number, Document& document, Key key);
  // An empty `text` means that there is no document.
  void publish(std::uint32_t number, Document& document, std::string_view text, Step step);
  // In place of that for a row that is gone, while nothing may be sent. Its entry becomes an orphan.
  void abandon(Document& document);
  [[nodiscard]] bool is_up_to_date(const Document& document, std::string_view text) const {
    return ledger_.is_up_to_date(document.sent, key_of(document.row), text);
  }
  void end_rehearsals() {
    if (numbers_.size() > 0) numbers_.erase_all();
  }
  [[nodiscard]] const Ledger& ledger() const { return ledger_; }
  // A source has deleted or hidden a key that has no row.
  void delete_key(Key key) { ledger_.delete_orphan(key.bytes); }
  void prune() { ledger_.prune(); }
  // False to be called again.
  [[nodiscard]] bool close_step(Step step, WorkBudget& budget);

  // See Stage.
  void adopt(Key key, Digest digest);
  // Gives the number of the key's document, or 0 if no rehearsal has made one.
  [[nodiscard]] std::uint32_t restore(std::string_view key, std::uint64_t hash, std::string_view payload);
  void save(Save& save);
  void spill();
  void transfer(Serializer& serializer);

 private:
  struct Numbered {
    std::uint32_t number = 0;
    std::uint16_t key_size = 0;
  };

  [[nodiscard]] Sent take_sent(Document& document) {
    return {std::exchange(document.sent, {}), ledger_.is_diff() ? std::move(documents_.result(document)) : Row()};
  }
  void keep_sent(Document& document, Sent sent);
  // Empty if nothing was sent. Valid until the next call.
  [[nodiscard]] std::string_view payload_of(const Document& document);
  void copy_some(Save& save);
  void update_stats();

  const ShardContext& context_;
  ViewStats& stats_;
  const bool has_checkpoints_;
  const std::optional<PartIndex> key_part_;
  SavedEntries saved_;
  Ledger ledger_;
  DocumentStore& documents_;
  StateMap<Numbered> numbers_;   // Of the documents, while rehearsing.
  std::size_t saved_bytes_ = 0;  // Of the rows' entries.
  std::uint32_t next_to_copy_ = 0;
  ByteBuffer scratch_;
};

}  // namespace keyfold
