#include "io/state/rocks_options.h"

#include <rocksdb/cache.h>
#include <rocksdb/env.h>
#include <rocksdb/file_system.h>
#include <rocksdb/filter_policy.h>
#include <rocksdb/listener.h>
#include <rocksdb/table.h>
#include <sys/stat.h>

#include <algorithm>

namespace keyfold {
namespace {

class PrivateFiles final : public rocksdb::FileSystemWrapper {
 public:
  PrivateFiles() : FileSystemWrapper(FileSystem::Default()) {}

  [[nodiscard]] const char* Name() const override { return "PrivateFiles"; }
  rocksdb::IOStatus NewWritableFile(const std::string& path, const rocksdb::FileOptions& options,
                                    std::unique_ptr<rocksdb::FSWritableFile>* file,
                                    rocksdb::IODebugContext* debug) override {
    return restrict_to(0600, path, target()->NewWritableFile(path, options, file, debug));
  }
  rocksdb::IOStatus LockFile(const std::string& path, const rocksdb::IOOptions& options, rocksdb::FileLock** lock,
                             rocksdb::IODebugContext* debug) override {
    return restrict_to(0600, path, target()->LockFile(path, options, lock, debug));
  }
  rocksdb::IOStatus CreateDir(const std::string& path, const rocksdb::IOOptions& options,
                              rocksdb::IODebugContext* debug) override {
    return restrict_to(0700, path, target()->CreateDir(path, options, debug));
  }

 private:
  static rocksdb::IOStatus restrict_to(mode_t mode, const std::string& path, rocksdb::IOStatus status) {
    if (status.ok()) ::chmod(path.c_str(), mode);
    return status;
  }
};

class NoLog final : public rocksdb::Logger {
 public:
  using Logger::Logv;
  void Logv(const char* /*format*/, va_list /*arguments*/) override {}
};

// On a full disk, it would otherwise hold writes back until there is room.
class FailAtOnce final : public rocksdb::EventListener {
 public:
  void OnBackgroundError(rocksdb::BackgroundErrorReason /*reason*/, rocksdb::Status* error) override {
    *error = rocksdb::Status(*error, rocksdb::Status::Severity::kFatalError);
  }
  void OnErrorRecoveryBegin(rocksdb::BackgroundErrorReason /*reason*/, rocksdb::Status /*error*/,
                            bool* recovers) override {
    *recovers = false;
  }
};

rocksdb::BlockBasedTableOptions table_options(std::size_t cache_bytes) {
  rocksdb::BlockBasedTableOptions options;
  options.block_cache = rocksdb::NewLRUCache(cache_bytes, 3, false, 0.8);
  options.filter_policy.reset(rocksdb::NewBloomFilterPolicy(10));
  options.checksum = rocksdb::kXXH3;
  // Indexes and filters grow with the data, so they too are read in pieces, through the cache.
  options.index_type = rocksdb::BlockBasedTableOptions::kTwoLevelIndexSearch;
  options.partition_filters = true;
  options.cache_index_and_filter_blocks = true;
  return options;
}

}  // namespace

rocksdb::Options rocks_options(std::size_t memory_bytes) {
  static rocksdb::Env* const environment = rocksdb::NewCompositeEnv(std::make_shared<PrivateFiles>()).release();
  rocksdb::Options options;
  options.env = environment;
  options.info_log = std::make_shared<NoLog>();
  options.listeners.push_back(std::make_shared<FailAtOnce>());
  options.stats_dump_period_sec = options.stats_persist_period_sec = 0;
  options.avoid_flush_during_shutdown = true;
  options.allow_fallocate = false;
  options.max_open_files = 512;
  options.max_file_opening_threads = 1;
  options.max_manifest_file_size = 8 << 20;  // Each snapshot copies it.

  options.write_buffer_size = std::clamp<std::size_t>(memory_bytes / 8, 1 << 20, 64 << 20);
  options.memtable_whole_key_filtering = true;
  options.memtable_prefix_bloom_size_ratio = 0.02;
  options.table_factory.reset(rocksdb::NewBlockBasedTableFactory(
      table_options(memory_bytes - std::min(memory_bytes / 2, 2 * options.write_buffer_size))));
  options.compression = rocksdb::kLZ4Compression;
  options.level_compaction_dynamic_level_bytes = true;
  options.target_file_size_base = 128 << 20;
  options.max_bytes_for_level_base = std::uint64_t{1} << 30;
  // A spill adds a file for each stage of each worker, and those do not overlap.
  options.level0_file_num_compaction_trigger = 32;
  options.level0_slowdown_writes_trigger = 128;
  options.level0_stop_writes_trigger = 192;
  return options;
}

}  // namespace keyfold
