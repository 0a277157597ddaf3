// One file of a source, read in one go or in several, with its place kept in the source's ledger.
#pragma once

#include <memory>
#include <optional>
#include <string>

#include "io/bytes/file_descriptor.h"
#include "io/files/file_mark.h"

namespace keyfold {

// What a source's files share.
struct FileSet {
  explicit FileSet(const SourceContext& context) : text(context) {}

  TextSource text;
  FileLedger applied;           // Changed only through OnApplied.
  std::size_t begun_count = 0;  // The ledger's size once everything submitted is applied.
};

// Owned by the reader thread.
class TrackedFile {
 public:
  // `entry` is its place in the ledger, if it has one.
  TrackedFile(FileSet& files, FileMark mark, std::optional<std::size_t> entry);

  // These two go on from where the last call or run stopped. The first keeps the file open, and
  // throws TruncatedInput. The second takes the file's end for the end of its last record.
  [[nodiscard]] TextPass::Result read_growth(Intake& intake);
  [[nodiscard]] TextPass::Result read_to_end(Intake& intake);
  // Begins to decompress, if that is needed, for a later read_to_end().
  void start_early(Intake& intake);
  void close() {
    pass_.reset();
    file_ = {};
  }
  [[nodiscard]] bool is_open() const { return pass_ != nullptr; }

  // Only notes the new name and stamp.
  void rename(Intake& intake, std::string path, const FileStamp& stamp);

  [[nodiscard]] const FileMark& mark() const { return mark_; }
  // While it is open, wherever it has been moved.
  [[nodiscard]] int descriptor() const { return file_.number(); }

 private:
  [[nodiscard]] TextPass::Result read(Intake& intake, bool is_growing, bool finishes);
  void open(Intake& intake, bool is_growing, bool is_early = false);
  void skip_to_offset(InputWindow& window, const StopSignal& stop);
  void take_in(std::string_view bytes);
  [[nodiscard]] OnApplied on_cut(const TextCut& cut);
  void submit_own_mark(Intake& intake);
  [[nodiscard]] std::function<void(const FileMark&)> recorder();

  FileSet& files_;
  FileMark mark_;  // As of what has been submitted.
  std::optional<std::size_t> entry_;
  std::shared_ptr<Input> input_;
  std::unique_ptr<RunningDigest> digest_;
  std::string head_;
  std::uint64_t taken_bytes_ = 0;
  bool has_position_ = true;  // False for a pipe.
  bool is_growing_ = false;
  FileDescriptor file_;
  std::unique_ptr<TextPass> pass_;
};

}  // namespace keyfold
