#include "runner/cluster/charter.h"

#include <fmt/core.h>

#include "io/errors.h"
#include "runner/kafka_names.h"

namespace keyfold {
namespace {

constexpr std::uint64_t kCharterLayout = 1;

void put_names(ByteBuffer& out, const std::set<std::string>& names) {
  put_number(out, names.size());
  for (const std::string& name : names) put_bytes(out, name);
}

std::set<std::string> read_names(WireReader& in) {
  std::set<std::string> names;
  for (std::uint64_t left = in.number(); left > 0; --left) names.emplace(in.bytes());
  return names;
}

}  // namespace

std::string encode_charter(const Charter& charter) {
  ByteBuffer out;
  put_number(out, kCharterLayout);
  put_bytes(out, charter.epoch);
  put_bytes(out, charter.origin);
  put_number(out, charter.slice_count);
  put_digest(out, charter.definition);
  put_bytes(out, charter.record_types);
  put_bytes(out, charter.summary);
  put_names(out, charter.facts.whole_row_tables);
  put_names(out, charter.facts.aligned_sources);
  for (const bool flag : {charter.rebuilds, charter.prunes, charter.no_prune, charter.no_adopt}) put_flag(out, flag);
  return std::string(out.view());
}

std::optional<Charter> decode_charter(std::string_view bytes) {
  if (bytes.empty()) return std::nullopt;
  WireReader in(bytes);
  if (in.number() != kCharterLayout)
    throw std::runtime_error("the cluster was set up by a later keyfold; upgrade this one");
  return Charter{std::string(in.bytes()),
                 std::string(in.bytes()),
                 static_cast<std::uint32_t>(in.number()),
                 in.digest(),
                 std::string(in.bytes()),
                 std::string(in.bytes()),
                 {read_names(in), read_names(in)},
                 in.flag(),
                 in.flag(),
                 in.flag(),
                 in.flag()};
}

// A database's stream goes with its slot, so the source may be renamed.
StepStream ClusterPlan::stream_of(const SourcePlan& source, const RunOptions& options) const {
  const std::string place =
      source.database ? source.database->identity + ' ' + source.database->settings.slot : "url " + source.name;
  return {steps_topic_of(options), fmt::format("{}/{:016x}", charter.origin, hash_of(place)), charter.epoch};
}

}  // namespace keyfold
