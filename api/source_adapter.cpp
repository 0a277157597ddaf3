#include "api/source_adapter.h"

#include <fmt/core.h>

#include "engine/core/stop_signal.h"
#include "engine/core/wire.h"
#include "io/framing/sniff.h"
#include "io/json/json_text.h"
#include "io/sources/ready_chunk.h"
#include "io/sources/text_pass.h"

namespace keyfold {
namespace {

// Each batch is one chunk. The saved position is the program's, and how many records after it were applied.
class SourceAdapter final : public Source {
 public:
  SourceAdapter(CustomSource& source, const SourceContext& context)
      : source_(source), text_(context), input_(std::make_shared<Input>(Input{context.name})) {
    context.progress.is_total_known = false;
  }

  [[nodiscard]] bool is_live() const override { return source_.is_live(); }

  void read(Intake& intake) override {
    bool is_caught_up = !is_live();
    while (!intake.stop_signal().is_raised()) {
      std::optional<SourceBatch> batch = source_.next();
      if (!batch) return;
      if (!batch->text.empty()) {
        submit(intake, std::move(*batch));
      } else if (!std::exchange(is_caught_up, true)) {
        intake.report_caught_up();
        if (text_.context.ends_when_caught_up) return;
      }
    }
  }

  [[nodiscard]] Position position() const override {
    ByteBuffer out;
    put_bytes(out, applied_.position);
    put_number(out, applied_.records_after);
    return {std::string(out.view()), excerpt(applied_.position)};
  }

  void resume(std::string_view position) override {
    WireReader in(position);
    next_ = applied_ = {std::string(in.bytes()), in.number()};
    source_.resume(next_.position);
  }

  void start_afresh() override {
    if (text_.context.keeps_position) source_.resume({});
  }

 private:
  struct Mark {
    std::string position;
    std::uint64_t records_after = 0;
  };

  void submit(Intake& intake, SourceBatch batch) {
    constexpr std::size_t kMaxBatchBytes = std::size_t{1} << 30;
    if (batch.text.size() > kMaxBatchBytes) {
      throw std::length_error(fmt::format("source {} gave a batch of over 1 GiB", input_->name));
    }
    Mark start = std::exchange(next_, {batch.position});
    submit_decoding(
        intake, [this, start = std::move(start), batch = std::move(batch)](std::uint32_t worker, ChunkBuilder& out) {
          decode(text_.decoders[worker], batch.text, out);
          out.set_records_to_skip(start.records_after);
          out.set_on_applied(
              [this, before = start.position, after = batch.position](const DecodedChunk& chunk, std::uint32_t count) {
                applied_ = count == chunk.records().size() || after.empty() ? Mark{after} : Mark{before, count};
              });
        });
  }

  void decode(TextDecoder& decoder, std::string_view text, ChunkBuilder& out) const {
    const Framing framing = text_.context.decode.format->framing;
    if (framing == Framing::kSse || (framing == Framing::kByContent && looks_like_sse({text}).value_or(false))) {
      decoder.decode_sse(text, 0, out);
    } else {
      decoder.decode_json(text, 0, out);
    }
    decoder.trim();
    if (!is_line_end(text.back())) out.count_lines(1);
    out.count_input_bytes(text.size());
    out.set_input(input_);
  }

  CustomSource& source_;
  TextSource text_;
  std::shared_ptr<Input> input_;
  Mark next_;     // The reader's.
  Mark applied_;  // The sequencer's.
};

}  // namespace

std::unique_ptr<Source> adapt_source(CustomSource& source, const SourceContext& context) {
  return std::make_unique<SourceAdapter>(source, context);
}

}  // namespace keyfold
