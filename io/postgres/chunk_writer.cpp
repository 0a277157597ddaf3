#include "io/postgres/chunk_writer.h"

namespace keyfold {

// Each item is one record.
struct PgRows final : Chunk {
  struct Item {
    const PgRelation* relation = nullptr;
    std::uint32_t size = 0;
    PgItem kind = PgItem::kNothing;
    Link link = Link::kAlone;
  };
  struct Mark {
    std::size_t item_count;
    Lsn lsn;
    PgWitness witness;
  };

  explicit PgRows(PgChunkContext& source) : context(source) {}

  void decode(std::uint32_t worker, ChunkBuilder& out) override {
    PgRowDecoder& decoder = context.decoders[worker];
    std::size_t offset = 0;
    for (const Item& item : items) {
      const std::string_view body = bytes.view(offset, item.size);
      offset += item.size;
      out.begin_record(static_cast<std::uint32_t>(out.chunk().line_count()));
      out.link_record(item.link);
      if (item.kind == PgItem::kCopyLine) decoder.decode_copy_line(*item.relation, body, out);
      if (item.kind == PgItem::kInsert || item.kind == PgItem::kChange)
        decoder.decode_change(*item.relation, body, item.kind == PgItem::kInsert, out);
      if (item.kind == PgItem::kTruncate || item.kind == PgItem::kBeginReset) out.begin_reset(item.relation->table);
      if (item.kind == PgItem::kTruncate || item.kind == PgItem::kEndReset) out.end_reset(item.relation->table);
      if (item.size > 0 || item.kind == PgItem::kTruncate) {
        out.count_lines(1);
      } else {
        out.count_marker();
      }
    }
    out.set_input(context.input);
    out.count_input_bytes(bytes.size());
    out.set_on_applied([&source = context, marks = std::move(marks), on_applied = std::move(on_applied)](
                           const DecodedChunk& chunk, std::uint32_t count) {
      const auto after = std::ranges::upper_bound(marks, count, {}, &Mark::item_count);
      if (after != marks.begin()) {
        source.applied = std::prev(after)->lsn;
        source.applied_witness = std::prev(after)->witness;
      }
      if (on_applied && count == chunk.records().size()) on_applied();
    });
  }

  // Tables go by name, since a migration may come before the copy is read.
  void copy(ByteBuffer& copied, ChunkBuilder& out) override {
    put_number(copied, relations.size());
    for (const auto& relation : relations) {
      put_bytes(copied, context.tables[relation->table].name);
      put_bytes(copied, relation->sql_name);
      put_columns(copied, relation->columns);
    }
    put_number(copied, items.size());
    for (const Item& item : items) {
      const auto relation = std::ranges::find(relations, item.relation, [](const auto& each) { return each.get(); });
      put_number(copied, relation - relations.begin());
      put_number(copied, item.size);
      put_number(copied, static_cast<std::uint64_t>(item.kind));
      put_number(copied, static_cast<std::uint64_t>(item.link));
    }
    copied.append(bytes.view());
    out.set_on_applied([this](const DecodedChunk& /*chunk*/, std::uint32_t /*count*/) {
      if (!marks.empty()) {
        context.applied = marks.back().lsn;
        context.applied_witness = marks.back().witness;
      }
      if (on_applied) on_applied();
    });
  }

  void read_copy(WireReader in) {
    for (std::uint64_t left = in.number(); left > 0; --left) {
      const auto table = std::ranges::find(context.tables, in.bytes(), &TableSpec::name);
      PgRelation relation{static_cast<std::uint32_t>(table - context.tables.begin()), std::string(in.bytes()),
                          read_columns(in)};
      relations.push_back(table == context.tables.end() ? nullptr : std::make_shared<PgRelation>(std::move(relation)));
    }
    for (std::uint64_t left = in.number(); left > 0; --left) {
      const std::uint64_t relation = in.number();
      Item& item = items.emplace_back(Item{relation < relations.size() ? relations[relation].get() : nullptr,
                                           static_cast<std::uint32_t>(in.number()), static_cast<PgItem>(in.number()),
                                           static_cast<Link>(in.number())});
      if (item.relation == nullptr) item.kind = PgItem::kNothing;
    }
    bytes.append(in.rest());
  }

  PgChunkContext& context;
  ByteBuffer bytes;
  std::vector<Item> items;
  std::vector<Mark> marks;
  std::vector<std::shared_ptr<const PgRelation>> relations;  // Keeps the items' alive.
  std::function<void()> on_applied;
};

std::unique_ptr<CopyReader> make_pg_copy_reader(const SourceContext& context) {
  struct Reader final : CopyReader {
    explicit Reader(const SourceContext& source) : chunks(source, source.name) {}
    std::unique_ptr<Chunk> read(std::string_view bytes) override {
      auto rows = std::make_unique<PgRows>(chunks);
      rows->read_copy(WireReader(bytes));
      return rows;
    }
    [[nodiscard]] bool repeats_open_step() const override { return true; }

    PgChunkContext chunks;
  };
  return std::make_unique<Reader>(context);
}

PgChunkContext::PgChunkContext(const SourceContext& context, const std::string& name)
    : tables(context.tables), chunk_bytes(context.chunk_bytes), input(std::make_shared<Input>(Input{name})) {
  for (std::uint32_t worker = 0; worker < context.worker_count; ++worker)
    decoders.emplace_back(context.decode, context.tables);
}

PgChunkWriter::PgChunkWriter(PgChunkContext& context, Intake& intake)
    : context_(context), intake_(intake), witness_(context.applied_witness) {}

PgChunkWriter::~PgChunkWriter() = default;

void PgChunkWriter::add(PgItem kind, const std::shared_ptr<const PgRelation>& relation, std::string_view bytes) {
  constexpr std::size_t kBytesPerItem = 64;  // Narrow rows grow most when decoded.
  if (rows_ && rows_->bytes.size() + (rows_->items.size() * kBytesPerItem) >= context_.chunk_bytes) flush();
  Rows& chunk = rows();
  if (std::ranges::find(chunk.relations, relation) == chunk.relations.end()) chunk.relations.push_back(relation);
  const Link link = kind == PgItem::kCopyLine ? Link::kSkippable : Link::kAlone;
  chunk.items.push_back({relation.get(), static_cast<std::uint32_t>(bytes.size()), kind,
                         std::exchange(is_step_open_, true) ? link : Link::kBegin});
  chunk.bytes.append(bytes);
}

void PgChunkWriter::commit(Lsn lsn) {
  end_step(Link::kCommit);
  std::vector<Rows::Mark>& marks = rows().marks;
  if (!marks.empty() && marks.back().item_count == rows_->items.size()) marks.pop_back();
  marks.push_back({rows_->items.size(), lsn, witness_});
}

void PgChunkWriter::commit_and_flush(Lsn lsn, std::function<void()> on_applied) {
  commit(lsn);
  rows_->on_applied = std::move(on_applied);
  flush();
}

void PgChunkWriter::roll_back() {
  end_step(Link::kRollback);
  flush();
}

// The step's last row carries the link, so that a transaction of one row is one record.
void PgChunkWriter::end_step(Link link) {
  if (!std::exchange(is_step_open_, false)) return;
  std::vector<Rows::Item>& items = rows().items;
  if (items.empty() || link == Link::kRollback) items.emplace_back();
  items.back().link = items.back().link == Link::kBegin ? Link::kAlone : link;
}

void PgChunkWriter::flush() {
  if (rows_) std::ignore = intake_.submit(std::move(rows_));  // Refused only when stopping, as all later ones are.
}

bool PgChunkWriter::has_unsent_rows() const { return rows_ && !rows_->items.empty(); }

PgChunkWriter::Rows& PgChunkWriter::rows() {
  if (!rows_) rows_ = std::make_unique<Rows>(context_);
  return *rows_;
}

}  // namespace keyfold
