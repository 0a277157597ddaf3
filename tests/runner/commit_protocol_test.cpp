// Without Kafka, the progress record is a file in the state folder, and must survive the same faults.
#include "runner/commit_protocol.h"

#include <gtest/gtest.h>

#include "engine/steps/decoded_chunk.h"
#include "tests/support/faulty_storage.h"
#include "tests/support/recording_sink.h"
#include "tests/support/seeds.h"

namespace keyfold {
namespace {

// The state after checkpoint N is the numbers from 1 to N, each a block.
TEST(CommitProtocol, WithAProgressFileNoCommitIsLostOrHalfKept) {
  for_each_seed(300, [](std::uint64_t seed) {
    Random random(seed);
    Faults faults(random);
    faults.set_chance(0.06);
    FaultyStorage storage(faults);
    const Plan plan;
    RecordingSink sink(plan, nullptr);
    Step known = 0;  // To be permanent.

    const auto run = [&] {
      const StateIdentity identity{"p", {}, false};
      const auto saved = find_resumable(storage, read_progress_file(storage), identity);
      const std::unique_ptr<WorkingStore> store = storage.make_store(0);
      CommitProtocol commits(StateFolder(storage, 200), make_progress_file(storage, sink), *store, plan, identity);
      Step count = 0;
      const auto restore_block = [&](std::string_view block) { EXPECT_EQ(block, std::to_string(++count)); };
      if (saved) read_blocks(storage, *saved, restore_block);
      const Step restored = saved ? commits.continue_from(*saved, saved->manifest).closed_step : 0;
      EXPECT_EQ(restored, count);
      EXPECT_TRUE(count == known || count == known + 1) << count << " after " << known;
      if (!saved) commits.start_afresh();
      for (known = count; known < 40; ++known) {
        for (Step number = commits.begin({}) == Saving::kEverything ? 1 : known + 1; number <= known + 1; ++number)
          commits.write_block(std::to_string(number));
        commits.seal(true);
        commits.commit({{.closed_step = known + 1}});
      }
    };
    for (int count = 0; count < 30 && !survives(run); ++count) {
      if (random.chance(0.5)) storage.cut_power();
    }
  });
}

}  // namespace
}  // namespace keyfold
