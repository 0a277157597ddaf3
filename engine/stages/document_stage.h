// Makes documents of rows and their joins' fragments, once per step for each row touched. It splices their bytes, or
// runs a query's program.
//
// It lives on the shard that owns the rows, and finds them by number. At a view's root, documents
// that changed become records; below it, they become the rows of the operator above.
//
//   step 1   set row {"id":1}                            {"id":1}
//   step 2   set fragment {"price":5}                    {"id":1,"price":{"price":5}}
//   step 3   set row gone                                tombstone
#pragma once

#include <memory>
#include <vector>

#include "engine/core/byte_buffer.h"
#include "engine/core/sorted_queue.h"
#include "engine/stages/change_stage.h"
#include "engine/stages/root_documents.h"
#include "engine/stages/row_sender.h"

namespace keyfold {

class DocumentStage final : public ChangeStage {
 public:
  DocumentStage(const ShardContext& context, std::uint32_t index);

  void begin_replay(Step step) override;
  // These four only at a root.
  void adopt(Key key, Digest digest) override { root_->adopt(key, digest); }
  void restore(Owner::Kind /*kind*/, std::string_view key, std::uint64_t hash, std::string_view payload) override {
    if (const std::uint32_t number = root_->restore(key, hash, payload); number != 0) touch(number, 0);
  }
  void prefetch_restored(std::uint64_t hash, bool has_slot) const override {
    root_->ledger().prefetch_orphan(hash, has_slot);
  }
  [[nodiscard]] bool may_rehearse() const override { return !root_->ledger().has_adopted_orphans(); }
  void save(Save& save) override;
  void spill() override;
  void transfer(Serializer& serializer) override;
  void trace(const RowTest& is_wanted, const FollowInput& follow) override;

 private:
  using Document = DocumentStore::Document;
  // In the order in which their documents are sent.
  struct Touch {
    std::uint64_t ordinal;
    std::uint32_t place;  // Keeps equals in the order first touched.
    std::uint32_t number;
    friend auto operator<=>(const Touch&, const Touch&) = default;
  };

  void prefetch(LookAhead<Change> ahead) const override;
  [[nodiscard]] bool apply(Change& change, WorkBudget& budget) override;
  [[nodiscard]] bool close_step(Step step, WorkBudget& budget) override;

  Document& touch(std::uint32_t number, std::uint64_t ordinal);
  void set_row(std::uint32_t number, Document& document, Row row);
  void execute(const Change& command);
  void render(std::uint32_t number, std::uint64_t ordinal, Step step, WorkBudget& budget);
  [[nodiscard]] bool release_all(Step step, WorkBudget& budget);
  // These two are empty if the row is gone or left out. The first is for a root, and the second for the others.
  [[nodiscard]] std::string_view render_text(const Document& document);
  [[nodiscard]] Row render_row(const Document& document);
  [[nodiscard]] std::string_view splice(const Document& document);
  void send_up(RowSender::Cause cause, std::uint32_t number, const Document& document, Row row);

  const Edge& rows_;
  const std::vector<PartIndex> match_parts_;  // By join.
  std::vector<const OperatorPlan*> joins_;    // Those that it splices in.
  std::unique_ptr<RowProgram> program_;       // May be null.
  DocumentStore documents_;
  std::unique_ptr<RootDocuments> root_;  // At a root.
  RowSender sender_;                     // Elsewhere.
  std::vector<std::string_view> parts_;

  SortedQueue<Touch> touched_;
  TapeQueue<Touch> spilled_touches_;
  bool is_withheld_ = false;
  std::optional<std::size_t> next_to_release_;  // While documents that were withheld are owed.
  CountedVector<std::uint32_t> owed_;           // Found by a rehearsal to differ from what was sent.
  ByteBuffer text_;
};

}  // namespace keyfold
