#include "tests/support/faulty_storage.h"

#include <algorithm>
#include <stdexcept>

#include "engine/state/saved_entries.h"
#include "tests/support/memory_store.h"

namespace keyfold {
namespace {

void load_store(MemoryStore& store, const Storage& storage, const std::string& name) {
  for_each_saved_entry(WireReader(storage.read(name)->bytes()),
                       [&store](std::string_view key, std::string_view value) { store.put(key, value); });
}

// It is kept as one file.
class FaultyStore final : public MemoryStore {
 public:
  FaultyStore(Storage& storage, const Faults& faults) : storage_(storage), faults_(faults) {}

  void put_sorted(std::size_t count, const std::function<void(const Put&)>& write) override {
    if (faults_.is_due(0.01)) faults_.strike();
    MemoryStore::put_sorted(count, write);
  }
  void start_from(const std::string& name) override { load_store(*this, storage_, name); }
  void keep_as(const std::string& name) override {
    if (storage_.exists(name)) throw std::logic_error("a kept store is never replaced");
    ByteBuffer bytes;
    for (const auto& [key, value] : entries) {
      put_bytes(bytes, key);
      put_bytes(bytes, value);
    }
    const std::unique_ptr<Storage::Writer> file = storage_.write(name, 0);
    file->append(bytes.view());
    file->sync();
  }

 private:
  Storage& storage_;
  const Faults& faults_;
};

}  // namespace

class FaultyStorage::FileReader final : public Reader {
 public:
  explicit FileReader(std::string bytes) : bytes_(std::move(bytes)) {}
  [[nodiscard]] std::string_view bytes() const override { return bytes_; }

 private:
  std::string bytes_;
};

class FaultyStorage::FileWriter final : public Writer {
 public:
  FileWriter(const Faults& faults, std::shared_ptr<File> file) : faults_(faults), file_(std::move(file)) {}

  void append(std::string_view bytes) override {
    // There are many more of these than of the other operations.
    if (faults_.is_due(0.3)) {
      file_->cached += bytes.substr(0, faults_.random().below(bytes.size() + 1));
      faults_.strike();
    }
    file_->cached += bytes;
  }
  void sync() override {
    faults_.point();
    file_->synced = file_->cached;
    faults_.point();
  }

 private:
  const Faults& faults_;
  std::shared_ptr<File> file_;
};

void FaultyStorage::cut_power() {
  for (auto& [name, files] : names_) files = {files[faults_.random().below(files.size())]};
  for (auto& [name, files] : names_) {
    const std::shared_ptr<File> file = files.front();
    if (!file) continue;
    if (file->name != name && find(file->name) == file) {
      files = {nullptr};  // A rename never leaves both names.
    } else {
      file->name = name;
      file->cached = file->synced = after_power_cut(*file);
    }
  }
}

std::string FaultyStorage::after_power_cut(const File& file) const {
  Random& random = faults_.random();
  const auto safe = static_cast<std::size_t>(std::ranges::mismatch(file.cached, file.synced).in1 - file.cached.begin());
  const std::size_t place = safe + random.below(file.cached.size() - safe + 1);
  std::string bytes = file.cached;
  switch (random.below(5)) {
    case 0:
      return file.synced;
    case 1:
      return bytes.substr(0, place);
    case 2: {
      const std::size_t hole = random.below(bytes.size() - place + 1);
      return bytes.replace(place, hole, hole, '\0');
    }
    case 3:  // Some new bytes arrived, and the truncation before them did not.
      return bytes.substr(0, place) + file.synced.substr(std::min(place, file.synced.size()));
    default:
      return bytes;
  }
}

std::vector<std::string> FaultyStorage::list() const {
  std::vector<std::string> names;
  for (const auto& [name, files] : names_) {
    if (files.back()) names.push_back(name);
  }
  return names;
}

std::unique_ptr<Storage::Reader> FaultyStorage::read(const std::string& name) const {
  faults_.point();
  return std::make_unique<FileReader>(require(name)->cached);
}

std::unique_ptr<Storage::Writer> FaultyStorage::write(const std::string& name, std::uint64_t size) {
  faults_.point();
  if (!exists(name)) link(name, std::make_shared<File>());
  require(name)->cached.resize(size);
  faults_.point();
  return std::make_unique<FileWriter>(faults_, require(name));
}

void FaultyStorage::rename(const std::string& from, const std::string& to) {
  faults_.point();
  link(to, require(from));
  link(from, nullptr);
  faults_.point();
}

void FaultyStorage::remove(const std::string& name) {
  if (!exists(name)) return;
  faults_.point();
  link(name, nullptr);
  faults_.point();
}

void FaultyStorage::sync_names() {
  faults_.point();
  for (auto& [name, files] : names_) files = {files.back()};
  faults_.point();
}

std::unique_ptr<WorkingStore> FaultyStorage::make_store(std::size_t /*memory_bytes*/) {
  return std::make_unique<FaultyStore>(*this, faults_);
}

std::unique_ptr<Store> FaultyStorage::read_store(const std::string& name, std::size_t /*memory_bytes*/) const {
  auto store = std::make_unique<MemoryStore>();
  load_store(*store, *this, name);
  return store;
}

std::shared_ptr<FaultyStorage::File> FaultyStorage::find(const std::string& name) const {
  const auto found = names_.find(name);
  return found == names_.end() ? nullptr : found->second.back();
}

std::shared_ptr<FaultyStorage::File> FaultyStorage::require(const std::string& name) const {
  if (!exists(name)) throw std::logic_error("there is no " + path_of(name));
  return find(name);
}

void FaultyStorage::link(const std::string& name, std::shared_ptr<File> file) {
  if (file) file->name = name;
  names_.try_emplace(name, 1).first->second.push_back(std::move(file));
}

}  // namespace keyfold
