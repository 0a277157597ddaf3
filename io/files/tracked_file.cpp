#include "io/files/tracked_file.h"

#include <system_error>

#include "engine/core/stop_signal.h"
#include "io/bytes/growing_file.h"
#include "io/bytes/head_start.h"
#include "io/bytes/open_input.h"
#include "io/errors.h"
#include "io/framing/lines.h"
#include "io/sources/ready_chunk.h"

namespace keyfold {

TrackedFile::TrackedFile(FileSet& files, FileMark mark, std::optional<std::size_t> entry)
    : files_(files),
      mark_(std::move(mark)),
      entry_(entry),
      input_(std::make_shared<Input>(Input{input_name(mark_.path)})) {}

TextPass::Result TrackedFile::read_growth(Intake& intake) { return read(intake, true, false); }

TextPass::Result TrackedFile::read_to_end(Intake& intake) { return read(intake, false, true); }

TextPass::Result TrackedFile::read(Intake& intake, bool is_growing, bool finishes) {
  using WhenIdle = TextPass::WhenIdle;
  TextPass::Result result = TextPass::Result::kEnded;
  try {
    if (!pass_) open(intake, is_growing);
    // Before reading, so that whatever is added later changes it.
    if (is_growing_) mark_.stamp = FileStamp::of(descriptor()).value_or(mark_.stamp);
    const WhenIdle when_growing = finishes ? WhenIdle::kTakeAsEnd : WhenIdle::kReturn;
    result = pass_->read(is_growing_ ? when_growing : WhenIdle::kWait);
  } catch (const DamagedInput& damage) {
    submit_damage(intake, input_, damage.what(), {});
  }
  if (result == TextPass::Result::kEnded) {
    close();
    mark_.is_finished = true;
    submit_own_mark(intake);
  }
  return result;
}

void TrackedFile::rename(Intake& intake, std::string path, const FileStamp& stamp) {
  mark_.path = std::move(path);
  if (std::exchange(mark_.stamp, stamp) != stamp) submit_own_mark(intake);
}

void TrackedFile::start_early(Intake& intake) {
  try {
    if (mark_.offset == 0 && is_compressed_file(mark_.path)) open(intake, false, true);
  } catch (const std::system_error&) {
    close();  // Its turn will come, and the error with it.
  }
}

void TrackedFile::open(Intake& intake, bool is_growing, bool is_early) {
  FileDescriptor file = FileDescriptor::open_to_read(mark_.path);

  has_position_ = FileStamp::of(mark_.path).has_value();
  is_growing_ = is_growing && has_position_;
  if (has_position_) mark_.stamp = FileStamp::of(file.number()).value_or(mark_.stamp);
  if (taken_bytes_ != mark_.offset || !digest_) {
    digest_ = files_.text.context.keeps_position || is_growing_ ? std::make_unique<RunningDigest>() : nullptr;
    input_ = std::make_shared<Input>(Input{input_->name});
    head_.clear();
    taken_bytes_ = 0;
  }

  std::unique_ptr<InputWindow> window = is_growing_ ? open_growing_file(file.duplicate(), mark_.path)
                                                    : (is_early ? open_with_head_start : open_input)(
                                                          file.duplicate(), input_->name, intake.stop_signal());
  skip_to_offset(*window, intake.stop_signal());
  pass_ = std::make_unique<TextPass>(files_.text, std::move(window),
                                     TextPass::Options{input_, mark_.state, std::exchange(mark_.records_to_skip, 0),
                                                       is_growing_, [this](const TextCut& cut) { return on_cut(cut); }},
                                     intake);
  file_ = std::move(file);
}

// After a restart, the digest and the line count are rebuilt on the way.
void TrackedFile::skip_to_offset(InputWindow& window, const StopSignal& stop) {
  const bool is_rebuilding = taken_bytes_ < mark_.offset;
  bool follows_carriage_return = false;
  for (std::uint64_t left = mark_.offset; left > 0 && !stop.is_raised();) {
    const std::string_view bytes =
        window.take(window.look(std::min<std::uint64_t>(left, 1 << 18), false).bytes.size()).bytes;
    if (bytes.empty()) throw TruncatedInput(mark_.path);
    left -= bytes.size();
    if (!is_rebuilding) continue;
    take_in(bytes);
    input_->next_line +=
        count_line_ends(bytes, 0, bytes.size()) - (follows_carriage_return && bytes.front() == '\n' ? 1 : 0);
    follows_carriage_return = bytes.back() == '\r';
  }
  if (is_rebuilding) files_.text.context.progress.done_bytes += window.stored_position();
}

void TrackedFile::take_in(std::string_view bytes) {
  taken_bytes_ += bytes.size();
  head_ += bytes.substr(0, FileMark::kHeadBytes - head_.size());
  if (digest_) digest_->add(bytes);
}

OnApplied TrackedFile::on_cut(const TextCut& cut) {
  const auto digest_before = digest_ ? std::make_shared<const RunningDigest>(*digest_) : nullptr;
  take_in(cut.bytes);
  mark_.known_bytes = taken_bytes_;
  mark_.head = digest_of(head_);
  if (digest_) mark_.digest = digest_->digest();
  mark_.is_finished = false;
  mark_.state = cut.before;
  const FileMark before = mark_;
  if (!cut.is_provisional) {
    mark_.offset = taken_bytes_;
    mark_.state = cut.after;
  }
  if (!files_.text.context.keeps_position || !has_position_ || !cut.is_between_records) return nullptr;
  return [record = recorder(), before, after = mark_, digest_before, head = head_](const DecodedChunk& chunk,
                                                                                   std::uint32_t count) {
    if (count == chunk.records().size()) record(after);
    if (count == chunk.records().size() || count == 0) return;
    FileMark mark = before;
    mark.records_to_skip = count;
    // A bad record may yet be mended, so it must not become part of the file's identity.
    if (const std::uint64_t sound_bytes = mark.offset + chunk.text_before_fault().size();
        !chunk.faults().empty() && sound_bytes > 0) {
      RunningDigest digest = *digest_before;
      digest.add(chunk.text_before_fault());
      mark.known_bytes = sound_bytes;
      mark.digest = digest.digest();
      mark.head = digest_of(std::string_view(head).substr(0, sound_bytes));
    }
    record(mark);
  };
}

void TrackedFile::submit_own_mark(Intake& intake) {
  if (!files_.text.context.keeps_position || !has_position_ || mark_.known_bytes == 0) return;
  submit_mark(intake, [record = recorder(), mark = mark_] { record(mark); });
}

std::function<void(const FileMark&)> TrackedFile::recorder() {
  if (!entry_) entry_ = files_.begun_count++;
  return [&ledger = files_.applied, entry = *entry_](const FileMark& mark) {
    if (entry >= ledger.size()) ledger.resize(entry + 1);
    ledger[entry] = mark;
  };
}

}  // namespace keyfold
