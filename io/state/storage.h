// The files of one state folder. All state goes through here, so that a test can tear, drop and fail the writes.
//
// It promises no more than POSIX does. After a power cut, a file surely holds only what was synced, and the folder
// surely shows only the creations, renames and removals that came before sync_names(). Every failure throws.
#pragma once

#include <cstdint>
#include <memory>
#include <string>
#include <string_view>
#include <vector>

#include "engine/store.h"

namespace keyfold {

// The store that a run changes. It begins empty, and what it holds is gone with it unless it has been kept.
class WorkingStore : public Store {
 public:
  // Before any other use.
  virtual void start_from(const std::string& name) = 0;
  // While nothing changes it. What it holds is then on disk, under a name that is yet to be synced.
  virtual void keep_as(const std::string& name) = 0;
};

class Storage {
 public:
  class Reader {
   public:
    virtual ~Reader() = default;
    [[nodiscard]] virtual std::string_view bytes() const = 0;
    // These bytes need not stay in memory.
    virtual void release(std::size_t /*begin*/, std::size_t /*end*/) const {}
  };

  class Writer {
   public:
    virtual ~Writer() = default;
    virtual void append(std::string_view bytes) = 0;
    // Does not wait, and leaves less for sync() to do. Thread-safe.
    virtual void start_sync() {}
    virtual void sync() = 0;
  };

  virtual ~Storage() = default;

  // These two are for messages.
  [[nodiscard]] virtual std::string path() const = 0;
  [[nodiscard]] virtual std::string path_of(const std::string& name) const = 0;

  // The folder is still the one that was opened.
  [[nodiscard]] virtual bool is_in_place() const { return true; }
  [[nodiscard]] virtual std::vector<std::string> list() const = 0;
  // The names of a kept store's files.
  [[nodiscard]] virtual std::vector<std::string> list_store(const std::string& name) const { return {name}; }
  [[nodiscard]] virtual bool exists(const std::string& name) const = 0;
  [[nodiscard]] virtual std::unique_ptr<Reader> read(const std::string& name) const = 0;
  // Creates the file if need be, and cuts it to its first `size` bytes.
  [[nodiscard]] virtual std::unique_ptr<Writer> write(const std::string& name, std::uint64_t size) = 0;
  virtual void rename(const std::string& from, const std::string& to) = 0;
  virtual void remove(const std::string& name) = 0;
  virtual void sync_names() = 0;

  // These take about `memory_bytes`. The second is of one that was kept.
  [[nodiscard]] virtual std::unique_ptr<WorkingStore> make_store(std::size_t memory_bytes) = 0;
  [[nodiscard]] virtual std::unique_ptr<Store> read_store(const std::string& name, std::size_t memory_bytes) const = 0;
};

}  // namespace keyfold
