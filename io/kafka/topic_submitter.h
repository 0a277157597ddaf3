// Gives a source's merged records to the engine in chunks, and its positions in marks. Owned by its reader.
#pragma once

#include "io/kafka/message_chunk.h"
#include "io/kafka/source_topic_checks.h"
#include "io/kafka/transaction_merger.h"

namespace keyfold {

class TopicSubmitter {
 public:
  // `applied` is changed only through OnApplied.
  TopicSubmitter(const SourceContext& context, const KafkaAdmin& admin, SourceTopicChecks& checks,
                 const TopicReader& reader, TransactionMerger* transactions, TopicPositions& applied);

  // These two submit what is ready, up to about a chunk, and give the number of records.
  std::size_t submit_records(SourceTopic& topic, Intake& intake);
  std::size_t submit_transactions(Intake& intake);

  void set_anchor(SourceTopic& topic, const rd_kafka_message_t& message, Intake& intake);
  void mark_offsets(std::deque<SourceTopic>& topics, Intake& intake);
  // After each round of all the topics.
  void end_pass(bool has_more);

 private:
  [[nodiscard]] bool is_chunk_full() const;
  void add_to_chunk(PlacedRecord placed, Intake& intake);
  void submit_chunk(Intake& intake);
  [[nodiscard]] bool needs_tables(const SourceTopic& topic, const TopicRecord& record) const;
  void ask_for_tables(SourceTopic& topic, Intake& intake);
  [[nodiscard]] std::function<void()> rewind_for(SourceTopic& topic, const Truncate& truncate,
                                                 std::int32_t own_partition);

  const SourceContext& context_;
  const KafkaAdmin& admin_;
  SourceTopicChecks& checks_;
  const TopicReader& reader_;
  TransactionMerger* transactions_;  // Null without a transaction topic.
  TopicPositions& applied_;
  std::deque<MessageDecoder> decoders_;  // By worker.
  std::unique_ptr<MessageChunk> chunk_;  // Being filled.
  std::size_t last_chunk_bytes_ = 0;
  std::int64_t oldest_in_pass_ms_ = std::numeric_limits<std::int64_t>::max();
};

}  // namespace keyfold
