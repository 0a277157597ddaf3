// Files read one after another, as one stream.
#pragma once

#include <chrono>
#include <memory>
#include <string>
#include <vector>

#include "engine/source.h"
#include "io/files/resume_plan.h"
#include "io/files/tracked_file.h"

namespace keyfold {

class FileSource : public Source {
 public:
  FileSource(std::vector<std::string> paths, const SourceContext& context);

  void read(Intake& intake) override;
  [[nodiscard]] Position position() const final { return encode_ledger(files_.applied); }
  void resume(std::string_view position) final;
  [[nodiscard]] std::string describe_loss(std::string_view old_position, std::string_view kept) final;

 protected:
  [[nodiscard]] bool may_come_late(const std::string& path) const;
  // Ready to go on from its saved place, if it has one.
  [[nodiscard]] std::unique_ptr<TrackedFile> track(const PlannedFile& planned, Intake& intake);

  FileSet files_;
  std::vector<std::string> paths_;
  std::vector<PlannedFile> plan_;
  FileLedger saved_;
};

// The same, and then whatever is added to the files or comes to match the patterns. `heartbeat` is
// the longest wait before looking again.
[[nodiscard]] std::unique_ptr<Source> make_followed_source(std::vector<std::string> patterns,
                                                           std::chrono::milliseconds heartbeat,
                                                           const SourceContext& context);

}  // namespace keyfold
