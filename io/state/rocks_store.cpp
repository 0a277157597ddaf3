#include "io/state/rocks_store.h"

#include <fmt/core.h>
#include <rocksdb/db.h>
#include <rocksdb/sst_file_writer.h>
#include <rocksdb/utilities/checkpoint.h>
#include <sys/stat.h>

#include <atomic>

#include "io/errors.h"
#include "io/state/key_filter.h"
#include "io/state/prefetched_values.h"
#include "io/state/prefetcher.h"
#include "io/state/rocks_options.h"
#include "io/state/scratch_folder.h"

namespace keyfold {
namespace {

class RocksStore final : public WorkingStore {
 public:
  RocksStore(const std::string& state_folder, std::size_t memory_bytes)
      : state_folder_(state_folder), scratch_(state_folder), memory_bytes_(memory_bytes) {
    write_options_.disableWAL = true;
  }

  void open_to_read(const std::string& path) {
    options_ = std::make_unique<rocksdb::Options>(rocks_options(memory_bytes_));
    path_ = path;
    rocksdb::DB* opened = nullptr;
    require_whole(rocksdb::DB::OpenForReadOnly(*options_, path, &opened));
    keep(opened);
  }

  // A table file never changes, so a link to it will do.
  void start_from(const std::string& name) override {
    const std::filesystem::path kept = state_folder_ / name;
    const std::filesystem::path working = scratch_.path() / "store";
    if (!std::filesystem::is_directory(kept)) throw RefusedState(fmt::format("the state lacks {}", kept.native()));
    ::mkdir(working.c_str(), 0700);
    for (const auto& entry : std::filesystem::directory_iterator(kept)) {
      std::error_code no_link;
      const std::filesystem::path copy = working / entry.path().filename();
      const bool is_table = entry.path().extension() == ".sst";
      if (is_table) std::filesystem::create_hard_link(entry, copy, no_link);
      if (!is_table || no_link) std::filesystem::copy_file(entry, copy);
    }
    require_whole(open(false));
  }

  void keep_as(const std::string& name) override {
    rocksdb::Checkpoint* created = nullptr;
    require(rocksdb::Checkpoint::Create(&database(), &created));
    require(std::unique_ptr<rocksdb::Checkpoint>(created)->CreateCheckpoint(state_folder_ / name));
  }

  bool get(std::string_view key, std::string& value) override {
    if (!may_have(key)) return false;
    if (prefetched_.get(key, value, write_count_)) return true;
    const rocksdb::Status status = database().Get(read_options_, key, &value);
    if (!status.IsNotFound()) require(status);
    return status.ok();
  }

  void prefetch(std::string_view key) override {
    if (may_have(key)) prefetcher_.ask(key);
  }

  void put(std::string_view key, std::string_view value) override {
    note_written(key);
    require(value.empty() ? database().Delete(write_options_, key) : database().Put(write_options_, key, value));
    ++write_count_;
  }

  void put_sorted(std::size_t count, const std::function<void(const Put&)>& write) override {
    constexpr std::size_t kMinForFile = 16'384;
    const auto write_and_note = [&](const Put& put_one) {
      write([&](std::string_view key, std::string_view value) {
        note_written(key);
        put_one(key, value);
      });
    };
    count < kMinForFile ? put_in_batches(write_and_note) : put_as_files(write_and_note);
    ++write_count_;
  }

  void scan(std::string_view first, std::string_view end, Direction direction, const Visit& visit) override {
    const rocksdb::Slice lower(first.empty() ? "" : first);  // It must not be null.
    const rocksdb::Slice upper(end);
    rocksdb::ReadOptions options;
    options.iterate_lower_bound = &lower;
    options.iterate_upper_bound = &upper;
    const std::unique_ptr<rocksdb::Iterator> each(database().NewIterator(options));
    const bool is_forwards = direction == Direction::kForwards;
    is_forwards ? each->SeekToFirst() : each->SeekToLast();
    while (each->Valid() && visit(each->key().ToStringView(), each->value().ToStringView()))
      is_forwards ? each->Next() : each->Prev();
    require(each->status());
  }

  std::unique_ptr<Tape> make_tape() override { return scratch_.make_tape(); }

 private:
  void require_open() {
    if (is_open_.load(std::memory_order_acquire)) [[likely]]
      return;
    const std::lock_guard lock(mutex_);
    if (!is_open_) require(open(true));
  }
  rocksdb::DB& database() {
    require_open();
    return *database_;
  }

  [[nodiscard]] bool may_have(std::string_view key) {
    require_open();
    return !written_keys_ || written_keys_->may_have(key);
  }
  void note_written(std::string_view key) {
    require_open();
    if (written_keys_) written_keys_->add(key);
  }

  rocksdb::Status open(bool is_new) {
    const std::size_t filter_bytes = is_new ? std::min<std::size_t>(memory_bytes_ / 8, 32 << 20) : 0;
    if (is_new) written_keys_ = std::make_unique<KeyFilter>(filter_bytes);
    options_ = std::make_unique<rocksdb::Options>(rocks_options(memory_bytes_ - filter_bytes));
    options_->create_if_missing = is_new;
    path_ = scratch_.path() / "store";
    rocksdb::DB* opened = nullptr;
    rocksdb::Status status = rocksdb::DB::Open(*options_, path_, &opened);
    if (status.ok()) keep(opened);
    return status;
  }

  void keep(rocksdb::DB* opened) {
    database_.reset(opened);
    is_open_.store(true, std::memory_order_release);
  }

  void put_in_batches(const std::function<void(const Put&)>& write) {
    rocksdb::WriteBatch batch;
    const auto flush = [&] {
      require(database().Write(write_options_, &batch));
      batch.Clear();
    };
    write([&](std::string_view key, std::string_view value) {
      require(value.empty() ? batch.Delete(key) : batch.Put(key, value));
      if (batch.GetDataSize() >= (std::size_t{1} << 20)) flush();
    });
    flush();
  }

  // That passes over the memtable, and any level that has none of these keys.
  void put_as_files(const std::function<void(const Put&)>& write) {
    rocksdb::DB& store = database();
    rocksdb::SstFileWriter file({}, *options_, nullptr, false);
    std::vector<std::string> paths;
    bool is_writing = false;
    write([&](std::string_view key, std::string_view value) {
      if (!std::exchange(is_writing, true))
        require(file.Open(paths.emplace_back(scratch_.path() / fmt::format("spill-{}.sst", ++file_count_))));
      require(value.empty() ? file.Delete(key) : file.Put(key, value));
      if (file.FileSize() < options_->target_file_size_base) return;
      require(file.Finish());
      is_writing = false;
    });
    if (is_writing) require(file.Finish());
    rocksdb::IngestExternalFileOptions options;
    options.move_files = true;
    options.write_global_seqno = false;
    if (!paths.empty()) require(store.IngestExternalFile(paths, options));
  }

  void require(const rocksdb::Status& status) const {
    if (status.ok()) return;
    if (status.IsCorruption() && !state_folder_.empty()) require_whole(status);
    throw std::runtime_error(fmt::format("cannot use the store in {}: {}", path_, status.ToString()));
  }
  void require_whole(const rocksdb::Status& status) const {
    if (status.IsNoSpace()) require(status);
    if (!status.ok()) {
      throw RefusedState(fmt::format("the state in {} is damaged: {}",
                                     state_folder_.empty() ? path_ : state_folder_.native(), status.ToString()));
    }
  }

  const std::filesystem::path state_folder_;
  ScratchFolder scratch_;
  const std::size_t memory_bytes_;
  rocksdb::ReadOptions read_options_;
  rocksdb::WriteOptions write_options_;
  std::atomic<std::uint64_t> file_count_{0};

  std::mutex mutex_;
  std::atomic<bool> is_open_{false};  // Publishes the rest.
  std::string path_;
  std::unique_ptr<rocksdb::Options> options_;
  std::unique_ptr<rocksdb::DB> database_;
  std::unique_ptr<KeyFilter> written_keys_;    // Null if an earlier run made the store.
  std::atomic<std::uint64_t> write_count_{0};  // Of those that are over.
  PrefetchedValues prefetched_;
  // The worker's own read reports any failure.
  Prefetcher prefetcher_{[this](const std::string& key) {
    rocksdb::PinnableSlice value;
    const std::uint64_t write_count = write_count_;
    if (database_->Get(read_options_, database_->DefaultColumnFamily(), key, &value).ok())
      prefetched_.keep(key, value.ToStringView(), write_count);
  }};
};

}  // namespace

std::unique_ptr<WorkingStore> make_rocks_store(const std::string& state_folder, std::size_t memory_bytes) {
  return std::make_unique<RocksStore>(state_folder, memory_bytes);
}

std::unique_ptr<Store> read_rocks_store(const std::string& path, std::size_t memory_bytes) {
  auto store = std::make_unique<RocksStore>("", memory_bytes);
  store->open_to_read(path);
  return store;
}

}  // namespace keyfold
