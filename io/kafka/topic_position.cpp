#include "io/kafka/topic_position.h"

#include <fmt/core.h>

#include "engine/core/wire.h"

namespace keyfold {
namespace {

void put_signed(ByteBuffer& out, std::int64_t number) { put_number(out, static_cast<std::uint64_t>(number)); }
std::int64_t read_signed(WireReader& in) { return static_cast<std::int64_t>(in.number()); }

void put_record_witness(ByteBuffer& out, Witness witness) {
  put_signed(out, witness.offset);
  put_number(out, witness.hash);
}

void read_topic_position(WireReader& in, TopicPosition& topic) {
  topic.has_every_partition = in.flag();
  topic.has_ignored_rows = in.flag();
  topic.id = in.bytes();
  topic.anchor_partition = static_cast<std::int32_t>(in.number());
  topic.anchor = {read_signed(in), in.number()};
  topic.truncate = {std::string(in.bytes()), read_log_position(in), read_signed(in)};
  for (std::uint64_t left = in.number(); left > 0; --left) topic.tables.insert(static_cast<std::uint32_t>(in.number()));
  for (std::uint64_t left = in.number(); left > 0; --left) {
    PartitionPosition& partition = topic.partitions[static_cast<std::int32_t>(in.number())];
    partition = {read_signed(in), {read_signed(in), in.number()}, read_signed(in)};
    partition.last_change = {read_signed(in), {in.number(), in.number(), in.number()}, in.number()};
  }
}

}  // namespace

// Format 1 is a list of topic, partition and offset. This begins with an empty name, which no topic has.
Position encode_topic_positions(const TopicPositions& topics) {
  ByteBuffer out;
  std::string description;
  put_bytes(out, "");
  for (const auto& [name, topic] : topics) {
    put_bytes(out, name);
    put_flag(out, topic.has_every_partition);
    put_flag(out, topic.has_ignored_rows);
    put_bytes(out, topic.id);
    put_signed(out, topic.anchor_partition);
    put_record_witness(out, topic.anchor);
    put_bytes(out, topic.truncate.table);
    put_log_position(out, topic.truncate.position);
    put_signed(out, topic.truncate.time_ms);
    put_number(out, topic.tables.size());
    for (const std::uint32_t table : topic.tables) put_number(out, table);
    put_number(out, topic.partitions.size());
    for (const auto& [number, partition] : topic.partitions) {
      put_signed(out, number);
      put_signed(out, partition.offset);
      put_record_witness(out, partition.witness);
      put_signed(out, partition.complete_at_ms);
      put_signed(out, partition.last_change.end_offset);
      for (const std::uint64_t part : partition.last_change.place) put_number(out, part);
      put_number(out, partition.last_change.total_order);
      description += fmt::format("{}{}[{}] offset {}", description.empty() ? "" : ", ", name, number, partition.offset);
    }
  }
  return {std::string(out.view()), description};
}

TopicPositions decode_topic_positions(std::string_view bytes) {
  const bool is_format_1 = !bytes.starts_with('\0');
  TopicPositions topics;
  for (WireReader in(bytes.substr(is_format_1 ? 0 : 1)); !in.empty();) {
    TopicPosition& topic = topics[std::string(in.bytes())];
    if (is_format_1) {
      topic.has_ignored_rows = true;
      PartitionPosition& partition = topic.partitions[static_cast<std::int32_t>(in.number())];
      partition.offset = read_signed(in);
    } else {
      read_topic_position(in, topic);
    }
  }
  return topics;
}

}  // namespace keyfold
