#include "runner/cluster/alignment.h"

#include "io/kafka/message_decoder.h"
#include "io/kafka/topic_reader.h"

namespace keyfold {

bool is_partitioned_alike(const SourcePlan& source, const InputPlan& inputs, Plan plan) {
  constexpr std::size_t kLeastRecords = 100;
  constexpr std::size_t kRecordsPerPartition = 1000;
  const std::string& topic = source.topics.front();
  const std::uint32_t table = source.decode.routing.table.value_or(0);
  KafkaAdmin admin(source.kafka, kConnectPatience);
  const std::uint32_t count = admin.partition_count(topic).value_or(0);
  const auto is_alike = [&](std::uint32_t output_count) {
    return output_count == count || (output_count % plan.slice.count == 0 && count % plan.slice.count == 0);
  };
  if (!std::ranges::all_of(plan.tables[table].dividing_counts, is_alike)) return false;

  MessageDecoder decoder(source.decode, inputs.tables);
  const std::set<std::uint32_t> known_tables;
  decoder.start(topic, known_tables);
  std::size_t total = 0;
  for (std::uint32_t partition = 0; partition < std::min(count, 2 * plan.slice.count); ++partition) {
    plan.slice.index = partition % plan.slice.count;
    ChunkBuilder out(plan);
    out.start();
    TopicReader reader(source.kafka, admin, kConnectPatience);
    reader.read_partition(topic, partition, 0);
    while (!reader.is_caught_up() && out.record_count() < kRecordsPerPartition) {
      const KafkaMessage message = reader.next(std::chrono::seconds(2));
      if (!message) break;
      const Payload key{key_of(*message)};
      const Payload value{value_of(*message)};
      if (message->key == nullptr || key.is_framed() || value.is_framed()) return false;
      out.begin_record(0);
      decoder.decode(key, message->payload != nullptr ? std::optional(value) : std::nullopt, out);
    }
    if (out.chunk().dropped_count(table) > 0) return false;
    total += out.chunk().op_count();
  }
  return total >= kLeastRecords;
}

}  // namespace keyfold
