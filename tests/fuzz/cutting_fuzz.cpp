// Chunk cutting: text that trickles in and is cut into small chunks gives the records, rows and errors,
// on the same lines, as the whole text decoded at once. The first byte picks the format, the second the sizes.
#include <fmt/core.h>

#include <array>

#include "engine/core/stop_signal.h"
#include "io/bytes/buffered_window.h"
#include "io/sources/text_pass.h"
#include "tests/fuzz/require.h"
#include "tests/support/simulation.h"

namespace keyfold {
namespace {

// Falls silent after every few bytes, as a pipe may. But not just after a closing bracket: that record is then
// passed on at once, before the rest of its line can spoil it.
class Trickle final : public ByteStream {
 public:
  Trickle(std::string_view text, std::size_t step) : rest_(text), step_(step) {}
  Result read(std::span<char> into, bool waits) override {
    if (!waits) return {};
    const std::size_t last = std::min(rest_.find_first_not_of("}] \t", step_ - 1), rest_.size());
    const std::size_t size = rest_.copy(into.data(), std::min(last + 1, into.size()));
    rest_.remove_prefix(size);
    return {size, size == 0};
  }
  [[nodiscard]] std::uint64_t stored_position() const override { return 0; }

 private:
  std::string_view rest_;
  std::size_t step_;
};

class Transcript final : public Intake {
 public:
  explicit Transcript(const Plan& plan) : builder(plan) { builder.start(); }

  bool submit(std::unique_ptr<Chunk> cut) override {
    cut->decode(0, builder);
    take_chunk();
    return true;
  }
  void report_caught_up() override {}
  void request_checkpoint() override {}
  [[nodiscard]] const StopSignal& stop_signal() const override { return never_; }

  void take_chunk() {
    const DecodedChunk& chunk = builder.chunk();
    for (std::uint32_t record = 0; record < chunk.records().size(); ++record) {
      const InputRecord& each = chunk.records()[record];
      text += fmt::format("\nline {} link {} {}:", line_ + each.line, static_cast<int>(each.link),
                          each.is_bad ? "bad" : "good");
      for (const Op& op : each.is_bad ? std::span<const Op>() : chunk.ops(0, 0, record, record + 1)) {
        text += fmt::format(" {} {} {}", static_cast<int>(op.kind), chunk.key_of(op),
                            op.row ? op.row.value() : chunk.value_of(op));
      }
    }
    line_ += chunk.line_count();
    builder.clear();
  }

  ChunkBuilder builder;
  std::string text;

 private:
  StopSignal never_;
  std::uint64_t line_ = 1;
};

void fuzz(std::string_view input) {
  if (input.size() < 2) return;
  constexpr std::array kFormats{"json", "sse", "upsert", "debezium", "wal2json", "json"};
  const std::size_t format = static_cast<std::uint8_t>(input[0]) % kFormats.size();
  const std::size_t sizes = static_cast<std::uint8_t>(input[1]);
  const std::string_view text = input.substr(2);
  Pipeline pipeline = pipeline_of(kFormats[format], {"t"}, {{"t"}});
  DecodeSpec& spec = pipeline.sources.front().decode;
  spec.snapshots = format == kFormats.size() - 1;
  const Plans plans(pipeline);
  ReadProgress progress;
  TextSource source({spec, plans.inputs.tables, 1, 1 + (sizes % 16 * 9), progress});

  Transcript whole(plans.stages);
  if (spec.format->framing == Framing::kSse) {
    source.decoders.front().decode_sse(text, 0, whole.builder);
  } else {
    source.decoders.front().decode_json(text, 0, whole.builder);
  }
  whole.take_chunk();

  Transcript in_chunks(plans.stages);
  auto window = std::make_unique<BufferedWindow>(std::make_unique<Trickle>(text, 1 + (sizes / 16 * 7)));
  std::ignore =
      TextPass(source, std::move(window), {std::make_shared<Input>()}, in_chunks).read(TextPass::WhenIdle::kWait);
  require_equal(in_chunks.text, whole.text);
}

}  // namespace
}  // namespace keyfold

KEYFOLD_FUZZ(keyfold::fuzz)
