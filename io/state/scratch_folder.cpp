#include "io/state/scratch_folder.h"

#include <fcntl.h>
#include <fmt/core.h>
#include <sys/file.h>
#include <sys/stat.h>
#include <unistd.h>

#include <cstdlib>

#include "engine/core/hash.h"

namespace keyfold {
namespace {

constexpr const char* kWorkName = "work";
constexpr std::string_view kTemporaryPrefix = "keyfold-spill-";
constexpr const char* kHeldName = "held";  // Made once its folder is locked.

class FileTape final : public Tape {
 public:
  explicit FileTape(const std::filesystem::path& folder) : path_(folder / "tape-XXXXXX") {
    file_ = FileDescriptor(::mkostemp(path_.data(), O_CLOEXEC));
    if (!file_) throw_file_error("cannot create", path_);
    ::unlink(path_.c_str());
  }

  Place append(std::string_view page) override {
    write_all(file_.number(), page, path_);
    return {std::exchange(size_, size_ + page.size()), page.size(), hash_of(page)};
  }
  void read(const Place& place, std::string& page) override {
    page = file_.read_at(place.offset, place.size_bytes);
    if (hash_of(page) != place.checksum)
      throw std::runtime_error(fmt::format("cannot read back {}: the disk is failing", path_));
  }

 private:
  std::string path_;
  FileDescriptor file_;
  std::uint64_t size_ = 0;
};

FileDescriptor lock_if_ours(const std::filesystem::path& folder) {
  FileDescriptor file(::open(folder.c_str(), O_RDONLY | O_DIRECTORY | O_NOFOLLOW | O_CLOEXEC));
  struct stat facts{};
  const bool is_ours = file && ::fstat(file.number(), &facts) == 0 && facts.st_uid == ::geteuid();
  return is_ours && ::flock(file.number(), LOCK_EX | LOCK_NB) == 0 ? std::move(file) : FileDescriptor();
}

// Those of runs that were killed.
void remove_abandoned(const std::filesystem::path& parent) {
  std::error_code ignored;
  for (const auto& entry : std::filesystem::directory_iterator(parent, ignored)) {
    if (!entry.path().filename().string().starts_with(kTemporaryPrefix)) continue;
    if (std::filesystem::exists(entry.path() / kHeldName, ignored) && lock_if_ours(entry.path()))
      std::filesystem::remove_all(entry.path(), ignored);
  }
}

}  // namespace

ScratchFolder::ScratchFolder(std::filesystem::path state_folder) : state_folder_(std::move(state_folder)) {
  if (!state_folder_.empty()) std::filesystem::remove_all(state_folder_ / kWorkName);
}

ScratchFolder::~ScratchFolder() {
  std::error_code ignored;
  if (!path_.empty()) std::filesystem::remove_all(path_, ignored);
}

const std::filesystem::path& ScratchFolder::path() {
  const std::lock_guard lock(mutex_);
  if (!path_.empty()) return path_;
  if (state_folder_.empty()) {
    make_temporary();
  } else {
    const std::filesystem::path work = state_folder_ / kWorkName;
    if (::mkdir(work.c_str(), 0700) != 0) throw_file_error("cannot create", work.native());
    path_ = work;
  }
  return path_;
}

// /tmp is often in memory.
void ScratchFolder::make_temporary() {
  const char* chosen = std::getenv("TMPDIR");  // NOLINT(concurrency-mt-unsafe): nothing sets any
  const std::filesystem::path parent = chosen != nullptr && *chosen != '\0' ? chosen : "/var/tmp";
  remove_abandoned(parent);
  std::string name = parent / fmt::format("{}XXXXXX", kTemporaryPrefix);
  if (::mkdtemp(name.data()) == nullptr)
    throw_file_error("the state has outgrown --memory; set TMPDIR, since keyfold cannot create a folder in",
                     parent.native());
  path_ = name;
  lock_ = lock_if_ours(path_);
  std::ignore = FileDescriptor::open_to_append(path_ / kHeldName);
}

std::unique_ptr<Tape> ScratchFolder::make_tape() { return std::make_unique<FileTape>(path()); }

}  // namespace keyfold
