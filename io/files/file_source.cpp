#include "io/files/file_source.h"

#include <fmt/core.h>
#include <unistd.h>

#include <deque>
#include <set>

#include "io/bytes/head_start.h"

namespace keyfold {

FileSource::FileSource(std::vector<std::string> paths, const SourceContext& context)
    : files_(context), paths_(std::move(paths)), plan_(plan_resume(paths_, {}, false)) {
  for (const std::string& path : paths_) {
    const std::optional<FileStamp> stamp = path == "-" ? FileStamp::of(STDIN_FILENO) : FileStamp::of(path);
    context.progress.total_bytes += stamp ? stamp->size : 0;
    if (!stamp) context.progress.is_total_known = false;
  }
}

void FileSource::read(Intake& intake) {
  // Decompressing is up to half of the work, and the reader itself does one file. Text unpacked ahead leaves the
  // cache, so a head start pays only with cores to spare.
  const std::size_t ahead_count = std::min<std::size_t>((files_.text.context.worker_count - 1) / 2,
                                                        files_.text.context.read_ahead_bytes / kHeadStartBytes);
  std::deque<std::unique_ptr<TrackedFile>> ahead;  // Null for a file that is done.
  for (std::size_t index = 0; index < plan_.size(); ++index) {
    while (ahead.size() <= ahead_count && index + ahead.size() < plan_.size()) {
      const PlannedFile& planned = plan_[index + ahead.size()];
      ahead.push_back(planned.is_done ? nullptr : track(planned, intake));
      if (ahead.size() > 1 && ahead.back()) ahead.back()->start_early(intake);
    }
    if (!ahead.front()) std::ignore = track(plan_[index], intake);
    if (ahead.front() && ahead.front()->read_to_end(intake) == TextPass::Result::kStopped) return;
    ahead.pop_front();
  }
}

void FileSource::resume(std::string_view position) {
  files_.applied = saved_ = decode_ledger(position);
  files_.begun_count = saved_.size();
  plan_ = plan_resume(paths_, saved_, is_live(), [this](const std::string& path) { return may_come_late(path); });
}

// A reset has no version for the keys that it lacks.
bool FileSource::may_come_late(const std::string& path) const {
  const SourceContext& context = files_.text.context;
  return context.takes_any_order() && !has_reset_event(path, context.decode.events);
}

std::string FileSource::describe_loss(std::string_view old_position, std::string_view kept) {
  const FileLedger ledger = decode_ledger(old_position);
  if (ledger.empty()) return {};
  std::vector<std::string> lost = find_lost_files(paths_, ledger, is_live());
  std::set<std::string> finished;
  for (const FileMark& mark : decode_ledger(kept)) {
    if (mark.is_finished) finished.insert({mark.path, mark.first_path});
  }
  std::erase_if(lost, [&finished](const std::string& path) { return finished.contains(path); });
  // The last snapshot replaces all before it.
  if (lost.empty() || (files_.text.context.decode.snapshots && lost.back() != ledger.back().path)) return {};
  if (lost.size() == 1) return fmt::format("what was read from {} is gone", lost.front());
  return fmt::format("what was read from {} files is gone, from {} to {}", lost.size(), lost.front(), lost.back());
}

std::unique_ptr<TrackedFile> FileSource::track(const PlannedFile& planned, Intake& intake) {
  FileMark mark = planned.entry ? saved_[*planned.entry] : FileMark{.first_path = planned.path};
  mark.path = planned.path;
  auto file = std::make_unique<TrackedFile>(files_, std::move(mark), planned.entry);
  if (const std::optional<FileStamp> stamp = FileStamp::of(planned.path); stamp && planned.is_done) {
    file->rename(intake, planned.path, *stamp);
    files_.text.context.progress.done_bytes += stamp->size;
  }
  return file;
}

}  // namespace keyfold
