// One slice's partition of a cluster's state topic.
#pragma once

#include <memory>

#include "io/kafka/kafka_sink.h"
#include "io/kafka/topic_reader.h"
#include "io/state/mirror_reader.h"
#include "io/state/mirror_writer.h"

namespace keyfold {

// The most that one record should carry, with room for its key and framing.
[[nodiscard]] std::size_t piece_bytes_for(const KafkaSettings& settings, const TopicFacts& topic);

class KafkaStateLog final : public StateLog {
 public:
  KafkaStateLog(KafkaSink& sink, const std::string& topic, std::uint32_t partition, std::size_t piece_bytes)
      : sink_(sink),
        handle_(sink.open_topic(topic, {{"compression.codec", "lz4"}})),
        partition_(partition),
        piece_bytes_(piece_bytes) {}

  [[nodiscard]] std::size_t piece_bytes() const override { return piece_bytes_; }
  void put(std::string_view key, std::string_view value) override { sink_.add(handle_.get(), partition_, key, value); }
  void keep_rest_together() override { sink_.forbid_commit_ahead(); }
  [[nodiscard]] std::int64_t last_offset() const override { return sink_.last_added_offset(handle_.get()); }

 private:
  KafkaSink& sink_;
  KafkaObject<rd_kafka_topic_t> handle_;
  std::uint32_t partition_;
  std::size_t piece_bytes_;
};

// Keeps a folder up to date with the partition. Owned by one thread.
class StateFollower {
 public:
  StateFollower(const KafkaSettings& settings, const KafkaAdmin& admin, std::string topic, std::uint32_t partition,
                Storage& storage);

  // Takes what comes within about this time.
  void follow(std::chrono::milliseconds duration);
  // From now on, being caught up means having what the partition holds now.
  void aim_at_end();
  [[nodiscard]] bool is_caught_up() const;
  [[nodiscard]] bool has_used_cache() const { return !has_read_all_; }
  void save() { mirror_.save(); }

  // See MirrorReader.
  [[nodiscard]] const FolderIndex* index() const { return mirror_.index(); }
  [[nodiscard]] std::uint64_t lag() const { return reader_->lag(); }

 private:
  void start(std::int64_t offset);
  [[nodiscard]] bool is_at_end() const { return reader_->next_offset(topic_, partition_) >= end_; }

  const KafkaSettings& settings_;
  const KafkaAdmin& admin_;
  const std::string topic_;
  const std::uint32_t partition_;
  MirrorReader mirror_;
  std::unique_ptr<TopicReader> reader_;
  std::int64_t end_ = 0;
  bool has_read_all_ = false;  // So reading it again would not give an index that is missing.
  Stopwatch since_saved_;
};

}  // namespace keyfold
