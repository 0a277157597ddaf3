// The state log. A file that was cut or overwritten anywhere gives exactly the checkpoints before the
// damage; and the parts inside the checksums, given any bytes at all, are read or refused.
#include "io/errors.h"
#include "io/files/file_mark.h"
#include "io/state/state_file.h"
#include "tests/fuzz/require.h"
#include "tests/support/faulty_storage.h"
#include "tests/support/simulation.h"

namespace keyfold {
namespace {

constexpr std::size_t kCheckpointCount = 3;

// The first bytes say what the damage is, and the rest are the content.
void check_damage(std::string_view input) {
  Random random(0);
  const Faults none(random);
  FaultyStorage storage(none);
  const std::string file = "state-1.log";
  const auto byte = [input](std::size_t index) -> std::size_t { return static_cast<std::uint8_t>(input[index]); };
  const auto part = [input](std::size_t number) { return input.substr(4 + ((input.size() - 4) * number / 4)); };
  const auto manifest = [&](std::size_t number) {
    return Manifest{.sources = {{"s", {std::string(part(0)) + std::string(part(number)), ""}}},
                    .progress = {"l", number},
                    .timeline = {.sources = {{}}}};
  };
  std::vector<std::uint64_t> ends;
  StateFileWriter writer(storage, file, 0);
  for (std::size_t number = 1; number <= kCheckpointCount; ++number) {
    writer.add_block(part(number));
    writer.add_manifest(manifest(number));
    ends.push_back(writer.size());
  }

  const std::size_t at = ((byte(0) << 8) | byte(1)) % (writer.size() + 1);
  std::string bytes(storage.read(file)->bytes());
  if (byte(2) == 0 || at == bytes.size()) {
    bytes.resize(at);
  } else {
    bytes[at] = static_cast<char>(bytes[at] ^ input[2]);
  }
  storage.write(file, 0)->append(bytes);

  const auto intact = static_cast<std::size_t>(std::ranges::upper_bound(ends, at) - ends.begin());
  const std::size_t wanted = 1 + (byte(3) % kCheckpointCount);
  const std::size_t expected = std::min(wanted, intact);
  std::optional<SavedCheckpoint> found;
  try {
    found = find_checkpoint(storage, file, wanted);
  } catch (const RefusedState&) {
    require(intact == 0, "only a damaged version number is refused");
  }
  require(found.has_value() == (expected > 0), "an intact checkpoint is found, and no other");
  if (!found) return;
  require_equal(encode_manifest(found->manifest), encode_manifest(manifest(expected)));
  std::size_t count = 0;
  read_blocks(storage, *found, [&](std::string_view block) { require_equal(block, part(++count)); });
  require(count == expected, "every block is read");
}

template <class Read>
void unless_refused(Read read) {
  try {
    read();
  } catch (const std::runtime_error& error) {
    require(std::string_view(error.what()).starts_with("a saved "), "the refusal names the cause");
  }
}

void fuzz(std::string_view input) {
  if (input.size() >= 4) check_damage(input);
  unless_refused([input] {
    const std::string written = encode_manifest(decode_manifest(input));
    require_equal(encode_manifest(decode_manifest(written)), written);
  });
  unless_refused([input] {
    const std::string written = encode_ledger(decode_ledger(input)).bytes;
    require_equal(encode_ledger(decode_ledger(written)).bytes, written);
  });
  unless_refused([input] {
    Pipeline pipeline =
        pipeline_of("json", {"a", "b"}, {{"a", 0}, {.topic = "b", .table = 1, .envelope = Envelope::kDiff}});
    pipeline.sources.front().decode.routing.table.reset();
    Simulation(pipeline, {.shard_count = 2}).engine.graph().restore(input);
  });
}

}  // namespace
}  // namespace keyfold

KEYFOLD_FUZZ(keyfold::fuzz)
