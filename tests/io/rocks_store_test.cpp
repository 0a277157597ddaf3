// The real store beside a map, with its filter of keys and its reading ahead.
#include "io/state/rocks_store.h"

#include <gtest/gtest.h>

#include <map>
#include <thread>

#include "tests/support/random_pipeline.h"
#include "tests/support/seeds.h"

namespace keyfold {
namespace {

TEST(RocksStore, GivesEachKeysLastValueWhateverWasReadAhead) {
  for_each_seed(20, [](std::uint64_t seed) {
    Random random(seed);
    const std::unique_ptr<WorkingStore> store = make_rocks_store("", std::size_t{random.below(2)} << 20);
    std::map<std::string, std::string> model;
    for (int count = 0; count < 100; ++count) {
      const std::string key = std::to_string(random.below(10));
      // While reads are fast, it takes only a sample of these.
      for (int asked = 0; asked < 64; ++asked) store->prefetch(key);
      if (random.chance(0.5)) std::this_thread::sleep_for(std::chrono::microseconds(200));
      if (random.chance(0.7)) {
        const std::string& value = model[key] = random.chance(0.2) ? "" : std::to_string(count);
        random.chance(0.5) ? store->put(key, value)
                           : store->put_sorted(1, [&](const Store::Put& put) { put(key, value); });
      }
      std::string found;
      ASSERT_EQ(store->get(key, found) ? found : "", model[key]) << key;
    }
  });
}

}  // namespace
}  // namespace keyfold
