#include "io/sources/text_pass.h"

#include <algorithm>

#include "engine/core/stop_signal.h"
#include "engine/core/wire.h"
#include "io/avro/block_decoder.h"
#include "io/csv/csv_cutter.h"
#include "io/csv/csv_decoder.h"
#include "io/errors.h"
#include "io/framing/json_cutter.h"
#include "io/framing/sse_cutter.h"
#include "io/log.h"
#include "io/sources/ready_chunk.h"

namespace keyfold {
namespace {

std::string_view first_lines(std::string_view text, std::size_t begin, std::uint32_t count) {
  LineEndFinder line_ends;
  for (; count > 0 && begin < text.size(); --count) begin = skip_line_end(text, line_ends.find(text, begin));
  return text.substr(0, begin);
}

template <class Decoder>
Decoder& made_on_demand(std::unique_ptr<Decoder>& decoder, const SourceContext& context) {
  if (!decoder) decoder = std::make_unique<Decoder>(context.decode, context.tables);
  return *decoder;
}

struct TextChunk final : Chunk {
  void decode(std::uint32_t worker, ChunkBuilder& out) override {
    TextDecoder& decoder = source->decoders[worker];
    const std::size_t begin = state.follows_carriage_return && text.bytes.starts_with('\n') ? 1 : 0;
    if (header.avro) {
      made_on_demand(source->avro_decoders[worker], source->context).decode(*header.avro, text.bytes, cut.frames, out);
    } else if (cut.is_framed) {
      decoder.decode_frames(text.bytes, begin, cut.frames, out);
    } else if (header.csv) {
      made_on_demand(source->csv_decoders[worker], source->context).decode(header.csv, text.bytes, begin, out);
    } else if (state.framing == Framing::kSse) {
      decoder.decode_sse(text.bytes, begin, out);
    } else {
      decoder.decode_json(text.bytes, begin, out);
    }
    decoder.trim();
    out.count_input_bytes(text.bytes.size());
    out.set_records_to_skip(records_to_skip);
    if (on_applied && !out.chunk().faults().empty()) {
      const std::uint32_t line = out.chunk().faults().front().line;
      out.set_text_before_fault(header.avro ? text.bytes.substr(0, cut.frames[line].begin)
                                            : first_lines(text.bytes, begin, line));
    }
    out.set_on_applied(std::move(on_applied));
    try {
      text.lease->check();
    } catch (const TruncatedInput&) {
      if (!survives_truncation) throw;
      out.clear();
      out.add_notice(0, NoticeKind::kWarnOnce, "losing a part of the file that was truncated before it could be read");
    }
    out.set_input(std::move(input));
  }

  void copy(ByteBuffer& bytes, ChunkBuilder& out) override {
    if (header) throw std::runtime_error(input->name + " is CSV or Avro, which a URL cannot give to several slices");
    put_number(bytes, static_cast<std::uint64_t>(state.framing));
    put_flag(bytes, state.follows_carriage_return);
    put_flag(bytes, cut.is_framed);
    put_number(bytes, cut.frames.size());
    for (const Frame& frame : cut.frames) {
      for (const std::size_t number : {frame.begin, frame.end, static_cast<std::size_t>(frame.kind)})
        put_number(bytes, number);
    }
    bytes.append(text.bytes);
    out.set_on_applied(std::move(on_applied));
  }

  TextSource* source = nullptr;
  FileHeader header;
  std::shared_ptr<Input> input;
  LeasedBytes text;
  Cut cut;
  CutState state;
  std::uint64_t records_to_skip = 0;
  bool survives_truncation = false;
  OnApplied on_applied;
};

class TextCopyReader final : public CopyReader {
 public:
  TextCopyReader(const SourceContext& context, const std::string& name)
      : source_(context), input_(std::make_shared<Input>(Input{name})) {}

  std::unique_ptr<Chunk> read(std::string_view bytes) override {
    auto chunk = std::make_unique<TextChunk>();
    chunk->source = &source_;
    chunk->input = input_;
    WireReader in(bytes);
    chunk->state.framing = static_cast<Framing>(in.number());
    chunk->state.follows_carriage_return = in.flag();
    chunk->cut.is_framed = in.flag();
    for (std::uint64_t left = in.number(); left > 0; --left)
      chunk->cut.frames.push_back({in.number(), in.number(), static_cast<Frame::Kind>(in.number())});
    auto text = std::make_shared<CopiedText>();
    text->bytes.assign(in.rest()).append(kReadablePastEnd, '\0');
    chunk->text = {std::string_view(text->bytes).substr(0, in.rest().size()), text};
    return chunk;
  }

 private:
  static constexpr std::size_t kReadablePastEnd = 128;  // For the parser's vector loads.

  struct CopiedText final : Lease {
    std::string bytes;
  };

  TextSource source_;
  std::shared_ptr<Input> input_;
};

}  // namespace

std::unique_ptr<CopyReader> make_text_copy_reader(const SourceContext& context, const std::string& name) {
  return std::make_unique<TextCopyReader>(context, name);
}

TextSource::TextSource(const SourceContext& source_context)
    : context(source_context), csv_decoders(context.worker_count), avro_decoders(context.worker_count) {
  for (std::uint32_t worker = 0; worker < context.worker_count; ++worker)
    decoders.emplace_back(context.decode, context.tables);
}

TextSource::~TextSource() = default;

TextPass::TextPass(TextSource& source, std::unique_ptr<InputWindow> window, Options options, Intake& intake)
    : source_(source),
      window_(std::move(window)),
      options_(std::move(options)),
      intake_(intake),
      state_(options_.start),
      window_bytes_(std::min(source.context.chunk_bytes, max_window_bytes())),
      reported_position_(window_->stored_position()) {}

TextPass::Result TextPass::read(WhenIdle when_idle) {
  try {
    return cut_all(when_idle);
  } catch (const DamagedInput& damage) {
    submit_damage(intake_, options_.input, damage.what(), window_->look(max_window_bytes(), false).bytes);
    return intake_.stop_signal().is_raised() ? Result::kStopped : Result::kEnded;
  }
}

TextPass::Result TextPass::cut_all(WhenIdle when_idle) {
  for (bool waits = false; !intake_.stop_signal().is_raised();) {
    Window window = window_->look(window_bytes_, std::exchange(waits, false));
    const bool is_idle = window.ending == Ending::kMoreLater;
    if (is_idle && when_idle == WhenIdle::kTakeAsEnd && !window_->damage()) window.ending = Ending::kEnd;
    if ((cutter_ || choose_cutter(window)) && cut(window)) continue;
    if (window.is_last()) return Result::kEnded;
    if (is_idle && window_->damage()) std::rethrow_exception(window_->damage());
    if (is_idle && when_idle == WhenIdle::kReturn) return Result::kIdle;
    waits = is_idle;
    if (!is_idle) window_bytes_ = std::min(window_bytes_ * 2, max_window_bytes());
  }
  return Result::kStopped;
}

bool TextPass::choose_cutter(const Window& window) {
  const DecodeSpec& spec = source_.context.decode;
  if (state_.framing == Framing::kByContent) {
    const std::optional<Framing> framing = choose_framing(spec, options_.path, window);
    if (!framing) return false;
    state_.framing = *framing;
  }
  if (has_header(state_.framing)) return start_at_header(window);
  if (state_.framing == Framing::kByContent) {
    const std::optional<bool> is_sse = sniffer_.look(window);
    if ((!is_sse && window.bytes.size() < max_window_bytes()) || window.bytes.empty()) return false;
    state_.framing = is_sse.value_or(false) ? Framing::kSse : Framing::kJson;
  }
  if (state_.framing == Framing::kSse) {
    cutter_ = std::make_unique<SseCutter>(spec.events);
  } else {
    cutter_ = std::make_unique<JsonCutter>(spec.splits_arrays(), state_.cutter_state);
  }
  return true;
}

bool TextPass::start_at_header(const Window& window) {
  const SourceContext& context = source_.context;
  FileHeader& header = options_.header;
  const bool is_passed = static_cast<bool>(header);
  if (!is_passed) header = read_header(state_.framing, window, context);
  if (header.csv) {
    cutter_ = std::make_unique<CsvCutter>(header.csv->dialect, is_passed ? 0 : header.csv->end);
  } else if (header.avro) {
    cutter_ = std::make_unique<AvroCutter>(header.avro, is_passed ? 0 : header.avro->end, context.chunk_bytes,
                                           context.decode.max_record_bytes);
  } else if (options_.survives_truncation && window.ending == Ending::kMoreLater && state_.framing == Framing::kCsv &&
             std::ranges::any_of(window.bytes, is_line_end) && !std::exchange(has_warned_of_no_header_, true)) {
    log(LogLevel::kWarning, "waiting for a header in " + options_.input->name + ": no line so far has the key's name");
  }
  return cutter_ != nullptr;
}

bool TextPass::cut(const Window& window) {
  if (Cut cut = cutter_->cut(window); !cut.empty()) {
    window_bytes_ = std::min(source_.context.chunk_bytes, max_window_bytes());
    submit(std::move(cut));
    is_in_large_record_ = false;
    return true;
  }
  if (window.is_last() || window.bytes.size() < max_window_bytes()) return false;

  // A record that is too large is passed on in parts, so that memory stays bounded.
  constexpr std::size_t kContextBytes = 1 << 10;  // The cutter looks back a little.
  const std::size_t size = window.bytes.size() - kContextBytes;
  cutter_->abandon(size);
  const bool is_rest = std::exchange(is_in_large_record_, true);
  submit({size, true, {{0, size, is_rest ? Frame::Kind::kTooLargeRest : Frame::Kind::kTooLarge}}});
  return true;
}

void TextPass::submit(Cut cut) {
  auto chunk = std::make_unique<TextChunk>();
  chunk->source = &source_;
  chunk->header = options_.header;
  chunk->input = options_.input;
  chunk->text = window_->take(cut.size);
  chunk->cut = std::move(cut);
  chunk->state = state_;
  chunk->records_to_skip = std::exchange(options_.records_to_skip, 0);
  chunk->survives_truncation = options_.survives_truncation;
  state_.cutter_state = cutter_->state();
  state_.follows_carriage_return = chunk->text.bytes.ends_with('\r');
  if (options_.on_cut)
    chunk->on_applied =
        options_.on_cut({chunk->text.bytes, chunk->state, state_, !is_in_large_record_, chunk->cut.is_provisional});
  const std::uint64_t position = window_->stored_position();
  source_.context.progress.done_bytes += position - std::exchange(reported_position_, position);
  std::ignore = intake_.submit(std::move(chunk));  // Refused only when stopping, which the loop sees.
}

}  // namespace keyfold
