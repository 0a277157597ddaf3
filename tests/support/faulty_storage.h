// A state folder in memory that does the worst that Storage allows.
//
// Any operation may fail or be the process's last, before or after its effect; an append may get part of the way.
#pragma once

#include <map>
#include <memory>
#include <string>
#include <vector>

#include "io/state/storage.h"
#include "tests/support/faults.h"

namespace keyfold {

class FaultyStorage final : public Storage {
 public:
  explicit FaultyStorage(const Faults& faults) : faults_(faults) {}

  // What was not synced is kept, dropped, cut short or left with a hole. Each name is any that it has been since then.
  void cut_power();

  [[nodiscard]] std::string path() const override { return "state"; }
  [[nodiscard]] std::string path_of(const std::string& name) const override { return "state/" + name; }
  [[nodiscard]] std::vector<std::string> list() const override;
  [[nodiscard]] bool exists(const std::string& name) const override { return find(name) != nullptr; }
  [[nodiscard]] std::unique_ptr<Reader> read(const std::string& name) const override;
  [[nodiscard]] std::unique_ptr<Writer> write(const std::string& name, std::uint64_t size) override;
  void rename(const std::string& from, const std::string& to) override;
  void remove(const std::string& name) override;
  void sync_names() override;
  [[nodiscard]] std::unique_ptr<WorkingStore> make_store(std::size_t memory_bytes) override;
  [[nodiscard]] std::unique_ptr<Store> read_store(const std::string& name, std::size_t memory_bytes) const override;

 private:
  struct File {
    std::string name;  // Its latest.
    std::string cached;
    std::string synced;
  };
  class FileReader;
  class FileWriter;

  // Null if there is none.
  [[nodiscard]] std::shared_ptr<File> find(const std::string& name) const;
  [[nodiscard]] std::shared_ptr<File> require(const std::string& name) const;
  void link(const std::string& name, std::shared_ptr<File> file);
  [[nodiscard]] std::string after_power_cut(const File& file) const;

  const Faults& faults_;
  // What each name has meant: first when names were last synced, and last now.
  std::map<std::string, std::vector<std::shared_ptr<File>>> names_;
};

}  // namespace keyfold
