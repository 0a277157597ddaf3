#include "io/kafka/relayed_source.h"

#include <fmt/core.h>

#include "engine/core/stop_signal.h"
#include "io/errors.h"
#include "io/kafka/topic_reader.h"
#include "io/sources/ready_chunk.h"

namespace keyfold {
namespace {

struct StepPlace {
  std::int64_t offset = 0;
  std::uint64_t number = 0;        // Of the stream's first record at or after that.
  std::uint64_t record_count = 0;  // Of its chunk, that are applied.
};

struct RelayedChunk final : Chunk {
  void decode(std::uint32_t worker, ChunkBuilder& out) override {
    chunk->decode(worker, out);
    out.set_records_to_skip(records_to_skip);
    out.set_on_applied(std::move(on_applied));
  }

  std::unique_ptr<Chunk> chunk;
  std::uint64_t records_to_skip = 0;
  OnApplied on_applied;
};

class RelayedSource final : public Source {
 public:
  RelayedSource(KafkaSettings settings, StepStream stream, std::unique_ptr<CopyReader> copies,
                const SourceContext& context)
      : settings_(std::move(settings)), stream_(std::move(stream)), copies_(std::move(copies)), context_(context) {
    context.progress.is_total_known = false;
  }

  [[nodiscard]] bool is_live() const override { return true; }

  void read(Intake& intake) override {
    KafkaAdmin admin(settings_, kConnectPatience);
    if (!admin.partition_count(stream_.topic)) refuse("it was deleted");
    TopicReader reader(settings_, admin, kConnectPatience);
    if (!reader.read_partition(stream_.topic, 0, next_ ? next_->offset : 0) && next_)
      refuse(fmt::format("it no longer has offset {}", next_->offset));
    initial_end_ = reader.initial_end(stream_.topic, 0);
    while (!intake.stop_signal().is_raised()) {
      const KafkaMessage message = reader.next(std::chrono::milliseconds(100));
      context_.progress.lag_records = reader.lag();
      if (message && key_of(*message) == stream_.name &&
          !take(StepRecord::read(WireReader(value_of(*message))), message->offset, intake))
        return;
    }
  }

  [[nodiscard]] Position position() const override {
    if (!applied_) return {};
    context_.progress.steps_offset = applied_->offset;
    ByteBuffer out;
    put_bytes(out, stream_.name);
    put_number(out, applied_->offset);
    put_number(out, applied_->number);
    put_number(out, applied_->record_count);
    return {std::string(out.view()), fmt::format("offset {} of topic {}", applied_->offset, stream_.topic)};
  }

  void resume(std::string_view position) override {
    WireReader in(position);
    if (in.empty() || in.bytes() != stream_.name) return;
    applied_ = next_ = StepPlace{static_cast<std::int64_t>(in.number()), in.number(), in.number()};
    chunk_start_ = *next_;
  }

 private:
  [[noreturn]] void refuse(std::string_view cause) const {
    throw RefusedState(
        fmt::format("the steps topic {} has lost changes of source {}: {}", stream_.topic, context_.name, cause));
  }

  // False at the source's end.
  bool take(const StepRecord& record, std::int64_t offset, Intake& intake) {
    using Kind = StepRecord::Kind;
    // An earlier run of the source may have been caught up too.
    const bool is_news = record.kind >= Kind::kCaughtUp && offset >= initial_end_ && record.bytes == stream_.epoch;
    if (!next_ && record.kind != Kind::kFreshStart) {
      if (is_news) refuse("their beginning is gone");
      return true;
    }
    if (next_ && record.number != next_->number) refuse(fmt::format("offset {} is not the next one", offset));
    next_ = {offset + 1, record.number + 1};
    if (record.kind == Kind::kChunkPart || record.kind == Kind::kChunk) {
      parts_.append(record.bytes);
      if (record.kind == Kind::kChunk) submit_chunk(*next_, intake);
      return true;
    }
    if (record.kind <= Kind::kFreshStart && copies_->repeats_open_step()) roll_back(intake);
    if (record.kind == Kind::kBeginLoading || record.kind == Kind::kEndLoading) mark_loading(record, intake);
    submit_mark(intake, [this, next = chunk_start_ = *next_] { applied_ = next; });
    if (is_news) intake.report_caught_up();
    return !is_news || (record.kind != Kind::kEnded && !context_.ends_when_caught_up);
  }

  void submit_chunk(StepPlace end, Intake& intake) {
    auto relayed = std::make_unique<RelayedChunk>();
    relayed->chunk = copies_->read(std::exchange(parts_, {}));
    relayed->records_to_skip = chunk_start_.record_count;
    relayed->on_applied = [this, start = std::exchange(chunk_start_, end), end](const DecodedChunk& chunk,
                                                                                std::uint32_t count) {
      applied_ = count == chunk.records().size() ? end : StepPlace{start.offset, start.number, count};
    };
    std::ignore = intake.submit(std::move(relayed));  // Refused only when stopping, which the loop sees.
  }

  static void roll_back(Intake& intake) {
    submit_decoding(intake, [](std::uint32_t /*worker*/, ChunkBuilder& out) {
      out.begin_record(0);
      out.link_record(Link::kRollback);
      out.count_marker();
    });
  }

  void mark_loading(const StepRecord& record, Intake& intake) const {
    const auto table = std::ranges::find(context_.tables, record.bytes, &TableSpec::name);
    if (table == context_.tables.end()) return;
    const auto number = static_cast<std::uint32_t>(table - context_.tables.begin());
    record.kind == StepRecord::Kind::kBeginLoading ? intake.begin_loading(number) : intake.end_loading(number);
  }

  const KafkaSettings settings_;
  const StepStream stream_;
  const std::unique_ptr<CopyReader> copies_;
  const SourceContext context_;
  std::int64_t initial_end_ = 0;
  std::optional<StepPlace> next_;  // Nothing before the stream's beginning.
  StepPlace chunk_start_;
  std::string parts_;
  std::optional<StepPlace> applied_;  // Changed only through OnApplied.
};

}  // namespace

std::unique_ptr<Source> make_relayed_source(const KafkaSettings& settings, StepStream stream,
                                            std::unique_ptr<CopyReader> copies, const SourceContext& context) {
  return std::make_unique<RelayedSource>(settings, std::move(stream), std::move(copies), context);
}

}  // namespace keyfold
