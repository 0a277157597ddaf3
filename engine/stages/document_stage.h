// Splices rows and their joins' fragments into documents, once per step for each row touched.
//
// It lives on the shard that owns the rows, and finds them by number. At a view's root, documents
// that changed become records; below it, they become the children of the join above.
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

namespace keyfold {

// Senders: this shard's table, then each shard of each join.
class DocumentStage final : public ChangeStage {
 public:
  DocumentStage(const ShardContext& context, std::uint32_t node);

  // These three only at a root.
  void adopt(Key key, Digest digest) override { root_->adopt(key, digest); }
  void restore(std::string_view key, std::uint64_t hash, std::string_view payload) override {
    root_->restore(key, hash, payload);
  }
  void save(bool is_full) override;

 private:
  struct Document {
    Row row;                  // Kept until the step closes even if deleted, for its key.
    std::uint32_t touch = 0;  // One more than its place in `touched_`, or 0.
    bool is_live = false;
  };
  // In the order in which their documents are sent.
  struct Touch {
    std::uint64_t ordinal;
    std::uint32_t place;  // Keeps equals in the order first touched.
    std::uint32_t number;
    friend auto operator<=>(const Touch&, const Touch&) = default;
  };

  void prefetch(std::span<const Change> upcoming) const override;
  void apply(Change& change) override;
  [[nodiscard]] bool close_step(Step step, WorkBudget& budget) override;

  [[nodiscard]] Row& fragment(std::uint32_t number, std::size_t join) {
    return fragments_[(number * joins_.size()) + join];
  }
  void prefetch_rows(std::size_t number) const;
  void touch(std::uint32_t number, std::uint64_t ordinal);
  void set_row(std::uint32_t number, Row row);
  // Empty if the row is gone or lacks a required match.
  [[nodiscard]] std::string_view render(std::uint32_t number);
  void send_to_join(const Touch& touch, std::string_view text, Step step);

  const NodePlan& node_;
  std::vector<const NodePlan*> joins_;
  std::unique_ptr<RootDocuments> root_;  // At a root.
  Outbox::Route route_ = 0;              // Elsewhere.

  std::vector<Document> documents_;  // These three by row number.
  std::vector<Row> fragments_;
  std::vector<Row> published_;  // What the join above has.
  SortedQueue<Touch> touched_;
  ByteBuffer text_;
};

}  // namespace keyfold
