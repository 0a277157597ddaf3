#include "io/state/disk_storage.h"

#include <fcntl.h>
#include <fmt/core.h>
#include <sys/file.h>
#include <sys/stat.h>
#include <unistd.h>

#include <filesystem>
#include <optional>

#include "io/bytes/mapped_file.h"
#include "io/state/rocks_store.h"

namespace keyfold {
namespace {

FileDescriptor open_privately(const std::string& path) {
  FileDescriptor file(::open(path.c_str(), O_WRONLY | O_CREAT | O_APPEND | O_CLOEXEC, 0600));
  if (!file) throw_file_error("cannot open", path);
  ::fchmod(file.number(), 0600);  // An earlier release may have made it.
  return file;
}

class DiskReader final : public Storage::Reader {
 public:
  explicit DiskReader(const std::string& path) {
    if (const std::size_t size = std::filesystem::file_size(path); size > 0)
      file_.emplace(FileDescriptor::open_to_read(path), size, path);
  }

  [[nodiscard]] std::string_view bytes() const override { return file_ ? file_->bytes() : std::string_view(); }
  void release(std::size_t begin, std::size_t end) const override {
    if (file_) file_->release(begin, end);
  }

 private:
  std::optional<MappedFile> file_;
};

class DiskWriter final : public Storage::Writer {
 public:
  DiskWriter(std::string path, std::uint64_t size) : path_(std::move(path)), file_(open_privately(path_)) {
    if (::ftruncate(file_.number(), static_cast<off_t>(size)) != 0) throw_file_error("cannot truncate", path_);
  }

  void append(std::string_view bytes) override { write_all(file_.number(), bytes, path_); }
  void start_sync() override { ::sync_file_range(file_.number(), 0, 0, SYNC_FILE_RANGE_WRITE); }
  void sync() override { file_.sync(path_); }

 private:
  std::string path_;
  FileDescriptor file_;
};

class DiskStorage final : public Storage {
 public:
  explicit DiskStorage(std::string path, FileDescriptor lock = {}) : path_(std::move(path)), lock_(std::move(lock)) {}

  [[nodiscard]] std::string path() const override { return path_; }
  [[nodiscard]] std::string path_of(const std::string& name) const override {
    return std::filesystem::path(path_) / name;
  }

  [[nodiscard]] bool is_in_place() const override {
    struct stat held{};
    struct stat named{};
    return ::fstat(lock_.number(), &held) == 0 && ::stat(path_of("lock").c_str(), &named) == 0 &&
           held.st_dev == named.st_dev && held.st_ino == named.st_ino;
  }
  [[nodiscard]] std::vector<std::string> list() const override {
    std::vector<std::string> names;
    for (const auto& entry : std::filesystem::directory_iterator(path_)) names.push_back(entry.path().filename());
    return names;
  }
  [[nodiscard]] std::vector<std::string> list_store(const std::string& name) const override {
    std::vector<std::string> names;
    for (const auto& entry : std::filesystem::directory_iterator(path_of(name)))
      names.push_back(name / entry.path().filename());
    return names;
  }
  [[nodiscard]] bool exists(const std::string& name) const override { return std::filesystem::exists(path_of(name)); }
  [[nodiscard]] std::unique_ptr<Reader> read(const std::string& name) const override {
    return std::make_unique<DiskReader>(path_of(name));
  }
  [[nodiscard]] std::unique_ptr<Writer> write(const std::string& name, std::uint64_t size) override {
    return std::make_unique<DiskWriter>(path_of(name), size);
  }
  void rename(const std::string& from, const std::string& to) override {
    if (const std::size_t slash = to.find('/'); slash != std::string::npos)
      ::mkdir(path_of(to.substr(0, slash)).c_str(), 0700);
    if (::rename(path_of(from).c_str(), path_of(to).c_str()) != 0) throw_file_error("cannot rename", path_of(from));
  }
  void remove(const std::string& name) override { std::filesystem::remove_all(path_of(name)); }
  void sync_names() override {
    if (::fsync(FileDescriptor::open_to_read(path_of(".")).number()) != 0) throw_file_error("cannot write to", path_);
  }

  [[nodiscard]] std::unique_ptr<WorkingStore> make_store(std::size_t memory_bytes) override {
    return make_rocks_store(path_, memory_bytes);
  }
  [[nodiscard]] std::unique_ptr<Store> read_store(const std::string& name, std::size_t memory_bytes) const override {
    return read_rocks_store(path_of(name), memory_bytes);
  }

 private:
  std::string path_;
  FileDescriptor lock_;
};

}  // namespace

std::unique_ptr<Storage> lock_state_folder(const std::string& path) {
  std::error_code error;
  if (std::filesystem::create_directories(path, error)) ::chmod(path.c_str(), 0700);
  if (error) throw std::system_error(error, "cannot create the state folder " + path);
  FileDescriptor lock = open_privately(std::filesystem::path(path) / "lock");
  if (::flock(lock.number(), LOCK_EX | LOCK_NB) == 0) return std::make_unique<DiskStorage>(path, std::move(lock));
  if (errno != EWOULDBLOCK) throw_file_error("cannot lock", path);
  throw std::runtime_error(fmt::format("the state folder {} is in use by another keyfold; stop that one first", path));
}

std::unique_ptr<const Storage> look_at_state_folder(const std::string& path) {
  if (!std::filesystem::is_directory(path)) throw std::runtime_error(fmt::format("there is no folder {}", path));
  if (std::filesystem::exists(std::filesystem::path(path) / "slice-0")) {
    throw std::runtime_error(fmt::format(
        "{} is of a cluster with several slices, for which explain and check --state-dir do not work. keyfold state "
        "shows the folder of each slice in it",
        path));
  }
  return std::make_unique<DiskStorage>(path);
}

}  // namespace keyfold
