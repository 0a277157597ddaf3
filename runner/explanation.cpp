#include "runner/explanation.h"

#include <fmt/format.h>

#include <map>

#include "engine/engine.h"
#include "engine/stages/saved_forms.h"
#include "io/json/json_text.h"
#include "io/rows/json_row_patcher.h"
#include "io/state/rocks_store.h"
#include "io/state/saved_blocks.h"
#include "runner/migration/migration.h"

namespace keyfold {
namespace {

// What the engine says of one key.
struct Witnessed final : Sink, Observer {
  struct Writer final : RecordWriter {
    explicit Writer(Witnessed& owner) : seen(owner) {}
    void write(const Record& record) override {
      if (seen.other_key.empty()) seen.other_key = record.key.bytes;
      if (record.key.bytes != seen.key) return;
      seen.document = record.value;
      seen.digest = digest_of(record.encoded != nullptr ? record.encoded->value : record.value);
      seen.partition = record.partition;
    }
    void flush() override {}
    Witnessed& seen;
  };

  explicit Witnessed(std::string_view wanted) : key(wanted) {}
  std::unique_ptr<RecordWriter> make_writer() override { return std::make_unique<Writer>(*this); }
  void reject_document(std::string_view /*topic*/, std::string_view rejected, std::string_view /*document*/,
                       std::size_t size_bytes, std::size_t limit_bytes) override {
    if (rejected == key) fault = fmt::format("it has {} bytes, where {} can be sent", size_bytes, limit_bytes);
  }
  void reject_fault(std::string_view /*topic*/, const QueryFault& rejected) override {
    if (rejected.key == key && !rejected.is_of_source_row) fault = rejected.cause;
  }
  // There is no input.
  void reject_record(Place /*place*/, std::string_view /*cause*/, std::string_view /*text*/,
                     bool /*ends_run*/) override {}
  void drop_with_bad_record(Place /*place*/, std::string_view /*cause*/, std::string_view /*text*/) override {}
  void refuse_prune(std::string_view /*cause*/) override {}
  void note_large_output(std::string_view /*topic*/, std::uint64_t /*sent*/, std::uint64_t /*read*/) override {}
  void notice(Place /*place*/, NoticeKind /*kind*/, std::string_view /*text*/, std::uint64_t /*count*/) override {}

  std::string key;
  std::string other_key;
  std::string document;
  Digest digest;
  std::uint32_t partition = 0;
  std::string fault;
};

// The view alone, on one worker, and with every table's rows in a stage that can be asked for them.
Plan plan_alone(const Plan& whole, std::uint32_t view) {
  Plan plan{whole.source_names, whole.tables, {whole.views[view]}};
  plan.views.front().envelope = Envelope::kUpsert;
  plan.skips_bad_input = true;
  plan.state_bytes = whole.state_bytes;
  for (TablePlan& table : plan.tables) table.takes_partial_rows = true;
  for (OperatorPlan each : whole.operators) {
    if (std::exchange(each.view, 0) != view) continue;
    for (Edge& edge : each.inputs) edge.from.index -= edge.from.is_table ? 0 : whole.root_of(view);
    plan.operators.push_back(std::move(each));
  }
  return plan;
}

StateMoves moves_to_alone(const PipelineSummary& summary, const Plan& whole, std::uint32_t view) {
  std::set<std::string> tables;
  for (std::uint32_t table = 0; table < whole.tables.size(); ++table) {
    if (whole.reads(view, table)) tables.insert(whole.tables[table].name);
  }
  PipelineSummary alone = summary;
  alone.views = {summary.views[view]};
  StateMoves moves = move_by_name(summary, alone, tables);
  for (StateMoves::Table& table : moves.tables) table.way = StateMoves::Way::kRows;
  return moves;
}

class Explanation {
 public:
  Explanation(const PlannedPipeline& planned, std::uint32_t view, std::string_view key)
      : planned_(planned),
        view_(view),
        plan_(plan_alone(planned.stages, view)),
        store_(make_rocks_store("", planned.options.memory.store_bytes)),
        patcher_(planned.inputs.tables, 1),
        seen_(key),
        engine_(plan_, {}, patcher_, seen_, seen_, *store_) {}

  std::string of(const Storage& storage, const SavedCheckpoint& checkpoint) {
    const PipelineSummary summary = checkpoint.format == 1
                                        ? summarize(planned_.pipeline, planned_.options, planned_.inputs)
                                        : decode_summary(checkpoint.manifest.summary);
    const StateMoves moves = moves_to_alone(summary, planned_.stages, view_);
    StateTranslator translator(moves, planned_.inputs.tables, plan_,
                               [this](std::string_view block) { restore(block); });
    read_saved_blocks(storage, checkpoint, planned_.options.memory.store_bytes / 8,
                      [&](std::string_view block) { translator.take(block); });
    std::ignore = engine_.run({.closed_step = 1});

    const std::optional<std::uint32_t> table = plan_.key_table_of(0);
    lacks_rows_ =
        table && summary.tables[*table].is_feed && (checkpoint.format == 1 || !summary.tables[*table].has_rows);
    engine_.trace(0, seen_.key, [this](std::uint32_t number, const Row& row) { add_row(number, row); });
    std::string text = fmt::format("topic {}, key {}, at checkpoint {}\n", plan_.views.front().topic, seen_.key,
                                   checkpoint.manifest.progress.checkpoint);
    text += seen_.document.empty() ? describe_absence() : describe_document();
    return text + describe_rows();
  }

 private:
  struct TableRows {
    std::set<std::string> keys;
    std::map<std::string, std::string> shown;  // The first few.
  };

  // The ledger stays out of the engine, which then sends every document.
  void restore(std::string_view block) {
    WireReader entries(block);
    const Owner::Kind kind = Owner::of(entries.number()).kind;
    if (kind == Owner::Kind::kRows) engine_.restore(block);
    if (kind != Owner::Kind::kView) return;
    for_each_saved_entry(entries, [this](std::string_view key, std::string_view payload) {
      if (key == seen_.key) sent_ = payload.empty() ? SavedSent() : SavedSent::read(WireReader(payload));
    });
  }

  void add_row(std::uint32_t table, const Row& row) {
    constexpr std::size_t kMaxShown = 100;
    TableRows& rows = rows_[table];
    rows.keys.emplace(row.key().bytes);
    rows.shown.emplace(row.key().bytes, row.is_visible() ? row.value() : row.part(kOriginalPart));
    if (rows.shown.size() > kMaxShown) rows.shown.erase(std::prev(rows.shown.end()));
  }

  // Without the brokers, the bytes of an encoded record are not known.
  [[nodiscard]] bool knows_bytes() const {
    return planned_.pipeline.views[view_].encoding != RecordEncoding::kAvro || !planned_.options.kafka.brokers.empty();
  }

  [[nodiscard]] std::string describe_document() const {
    std::string text =
        knows_bytes() ? fmt::format("partition: {}\n", seen_.partition) : "partition: not known without --brokers\n";
    text += fmt::format("document: {}\n", seen_.document);
    if (sent_.digest == Digest{} || (knows_bytes() && sent_.digest != seen_.digest)) {
      text += fmt::format("not sent yet: output is being held, and the topic has {}\n",
                          sent_.digest == Digest{} ? "no document for this key" : "an earlier document");
    }
    return text;
  }

  [[nodiscard]] std::string describe_absence() {
    const bool is_in_topic = sent_.digest != Digest{};
    if (lacks_rows_ && is_in_topic && !sent_.is_adopted)
      return "document: sent, but not known, since state from keyfold 0.1 has no rows for this table\n";
    std::string text = fmt::format("no document: {}\n", find_cause());
    if (is_in_topic && sent_.is_adopted)
      return text + "the topic has an adopted record for this key, which --prune would tombstone\n";
    return is_in_topic ? text + "the topic still has an earlier document\n" : text;
  }

  [[nodiscard]] std::string find_cause() {
    if (!seen_.fault.empty()) return seen_.fault;
    const bool is_query = planned_.inputs.queries[view_].has_value();
    if (!rows_.empty()) return is_query ? "the query leaves its row out" : "a required join has no match";
    std::string cause = "no row of the query has this key";
    if (const std::optional<std::uint32_t> table = plan_.key_table_of(0)) {
      const TableSpec& spec = planned_.inputs.tables[*table];
      const bool is_filtered = !spec.where.empty() || !spec.where_not.empty() || !spec.where_null.empty();
      cause = fmt::format("table '{}' has no row with this key{}", spec.name,
                          is_filtered && !spec.keeps_hidden_rows ? " that passes its filters" : "");
      engine_.look_up(*table, seen_.key, [&](std::uint32_t number, const Row& row) {
        add_row(number, row);
        cause = row.is_visible() ? "the query leaves its row out"
                                 : fmt::format("the filters of table '{}' leave its row out", spec.name);
      });
    }
    if (rows_.empty() && !seen_.other_key.empty())
      cause += fmt::format("; a key looks like {}", excerpt(seen_.other_key, 200));
    return cause;
  }

  [[nodiscard]] std::string describe_rows() const {
    std::string text = rows_.empty() ? "" : "rows:\n";
    for (const auto& [table, rows] : rows_) {
      const std::string& name = plan_.tables[table].name;
      for (const auto& [key, value] : rows.shown) text += fmt::format("  {} {}: {}\n", name, key, value);
      if (const std::size_t rest = rows.keys.size() - rows.shown.size(); rest > 0)
        text += fmt::format("  and {} more of {}\n", rest, name);
    }
    return text;
  }

  const PlannedPipeline& planned_;
  const std::uint32_t view_;
  const Plan plan_;
  const std::unique_ptr<WorkingStore> store_;
  JsonRowPatcher patcher_;
  Witnessed seen_;
  Engine engine_;
  SavedSent sent_;  // Without its text.
  bool lacks_rows_ = false;
  std::map<std::uint32_t, TableRows> rows_;
};

}  // namespace

std::string explain_from(const Storage& storage, const SavedCheckpoint& checkpoint, const PlannedPipeline& planned,
                         std::uint32_t view, std::string_view key) {
  JsonParser parser;
  ByteBuffer minified;
  if (const JsonValue object = parser.parse(key); object.is_object()) object.append_minified(minified);
  return Explanation(planned, view, minified.empty() ? key : minified.view()).of(storage, checkpoint);
}

}  // namespace keyfold
