// Reads one text input: cuts it into chunks and submits them. Owned by a source's reader thread.
#pragma once

#include <deque>
#include <functional>
#include <memory>
#include <string>

#include "engine/source.h"
#include "io/bytes/input_window.h"
#include "io/formats/text_decoder.h"
#include "io/framing/sniff.h"
#include "io/sources/copy_reader.h"
#include "io/sources/file_header.h"
#include "io/sources/source_context.h"

namespace keyfold {

class AvroBlockDecoder;
class CsvDecoder;

// What a source's passes share.
struct TextSource {
  explicit TextSource(const SourceContext& source_context);
  TextSource(const TextSource&) = delete;
  TextSource& operator=(const TextSource&) = delete;
  ~TextSource();

  SourceContext context;
  std::deque<TextDecoder> decoders;  // By worker.
  // Likewise, but each worker makes its own when it first needs it.
  std::vector<std::unique_ptr<CsvDecoder>> csv_decoders;
  std::vector<std::unique_ptr<AvroBlockDecoder>> avro_decoders;
};

// All that a pass needs to go on from a cut.
struct CutState {
  Framing framing = Framing::kByContent;
  std::uint8_t cutter_state = 0;
  bool follows_carriage_return = false;
};

struct TextCut {
  std::string_view bytes;
  CutState before;
  CutState after;
  bool is_between_records;  // False for the parts of a record that is too large.
  bool is_provisional;      // See Cut.
};

class TextPass {
 public:
  // What to do when a live input has nothing more for now.
  enum class WhenIdle : std::uint8_t { kWait, kReturn, kTakeAsEnd };
  enum class Result : std::uint8_t { kEnded, kIdle, kStopped };

  struct Options {
    std::shared_ptr<Input> input;
    CutState start{};
    std::uint64_t records_to_skip = 0;
    // A chunk whose file was truncated under it is then dropped with a warning, and the run goes on.
    bool survives_truncation = false;
    std::function<OnApplied(const TextCut&)> on_cut{};
    std::string path{};   // Of a file or member, whose name may tell its format.
    FileHeader header{};  // If the window starts after it.
  };

  TextPass(TextSource& source, std::unique_ptr<InputWindow> window, Options options, Intake& intake);

  [[nodiscard]] Result read(WhenIdle when_idle);
  // For what is left in it after the pass has ended.
  [[nodiscard]] InputWindow& window() { return *window_; }

 private:
  [[nodiscard]] std::size_t max_window_bytes() const { return keyfold::max_window_bytes(source_.context.decode); }
  [[nodiscard]] Result cut_all(WhenIdle when_idle);
  // These give false if the window holds too little.
  [[nodiscard]] bool choose_cutter(const Window& window);
  [[nodiscard]] bool start_at_header(const Window& window);
  [[nodiscard]] bool cut(const Window& window);
  void submit(Cut cut);

  TextSource& source_;
  std::unique_ptr<InputWindow> window_;
  Options options_;
  Intake& intake_;
  CutState state_;
  SseSniffer sniffer_;
  std::unique_ptr<Cutter> cutter_;
  std::size_t window_bytes_;
  bool is_in_large_record_ = false;
  bool has_warned_of_no_header_ = false;
  std::uint64_t reported_position_;
};

// For the chunks of an input of this name.
[[nodiscard]] std::unique_ptr<CopyReader> make_text_copy_reader(const SourceContext& context, const std::string& name);

}  // namespace keyfold
