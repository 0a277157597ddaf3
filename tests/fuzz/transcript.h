// What a pass over some input does, as text that can be compared.
#pragma once

#include <fmt/core.h>

#include "engine/core/stop_signal.h"
#include "io/bytes/buffered_window.h"
#include "io/sources/text_pass.h"
#include "tests/support/simulation.h"

namespace keyfold {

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
  std::unique_ptr<Tape> make_tape() override { return nullptr; }
  void begin_loading(std::uint32_t /*table*/) override {}
  void end_loading(std::uint32_t /*table*/) override {}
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

// The bytes come `step` at a time.
inline std::string transcribe(TextSource& source, const Plan& plan, std::string_view bytes, std::size_t step) {
  Transcript transcript(plan);
  auto window = std::make_unique<BufferedWindow>(std::make_unique<Trickle>(bytes, step));
  std::ignore =
      TextPass(source, std::move(window), {std::make_shared<Input>()}, transcript).read(TextPass::WhenIdle::kWait);
  return transcript.text;
}

// Of one plain feed, with a chunk size and a trickle of `step` bytes.
inline std::string transcribe(std::string_view format, std::string_view bytes, std::size_t step) {
  Pipeline pipeline = pipeline_of(format, {"t"}, {{"t"}});
  pipeline.tables.front().types = {{"n", "numeric"}, {"i", "int"}, {"t", "timestamp"}, {"j", "jsonb"}};
  const Plans plans(pipeline);
  DecodeSpec spec = plans.inputs.sources.front().decode;
  spec.max_record_bytes = 1 << 20;
  ReadProgress progress;
  TextSource source({spec, plans.inputs.tables, 1, step, progress});
  return transcribe(source, plans.stages, bytes, step);
}

}  // namespace keyfold
