#include "runner/reports/input_reporter.h"

#include <fmt/core.h>

#include "io/log.h"
#include "io/rows/row_shaper.h"

namespace keyfold {
namespace {

std::string describe(Place place) { return fmt::format("{}:{}", place.input, place.line); }

void report(bool ends_run, std::string_view cause, std::string_view place) {
  log(ends_run ? LogLevel::kError : LogLevel::kWarning, fmt::format("{}{}", cause, ends_run ? "" : " (skipped)"),
      place);
}

}  // namespace

InputReporter::InputReporter(const RunOptions& options) : skips_bad_input_(options.skips_bad_input) {
  if (!options.dead_letter_path.empty()) dead_letters_.emplace(options.dead_letter_path);
}

void InputReporter::reject_record(Place place, std::string_view cause, std::string_view text, bool ends_run) {
  report(ends_run, cause, describe(place));
  drop_with_bad_record(place, cause, text);
}

void InputReporter::drop_with_bad_record(Place place, std::string_view cause, std::string_view text) {
  if (dead_letters_) dead_letters_->add_input(place, cause, text);
}

void InputReporter::reject_document(std::string_view topic, std::string_view key, std::string_view document,
                                    std::size_t limit_bytes) {
  const std::string cause = describe_too_large(key, document.size(), limit_bytes);
  const std::string_view way_past =
      skips_bad_input_ ? ""
                       : ". To get past it, run with --on-error skip, which leaves the key's old value in the topic";
  report(!skips_bad_input_, fmt::format("{}{}", cause, way_past), fmt::format("topic {}", topic));
  if (dead_letters_) dead_letters_->add_document(topic, key, cause, document);
}

void InputReporter::refuse_prune(std::string_view cause) {
  log(LogLevel::kError, fmt::format("not pruning, because {}: keys that should stay could be deleted", cause));
}

void InputReporter::notice(Place place, NoticeKind kind, std::string_view text, std::uint64_t count) {
  constexpr std::size_t kMaxDistinctWarnings = 100;  // The input chooses the texts, so they need a bound.
  if (kind == NoticeKind::kWarnOnce) {
    const std::lock_guard lock(mutex_);
    if (warning_counts_.size() >= kMaxDistinctWarnings && !warning_counts_.contains(text)) {
      text = "ignoring further kinds of input";
    }
    std::uint64_t& total = warning_counts_[std::string(text)];
    total += count;
    if (total > count) return;
  }
  log(LogLevel::kWarning, text, describe(place));
}

std::map<std::string, std::uint64_t, std::less<>> InputReporter::warning_counts() const {
  const std::lock_guard lock(mutex_);
  return warning_counts_;
}

}  // namespace keyfold
