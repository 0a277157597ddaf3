// Inputs and helpers that the benchmarks share.
#pragma once

#include <benchmark/benchmark.h>

#include <string>
#include <vector>

#include "bench/allocations.h"
#include "bench/generate/workloads.h"
#include "tests/support/simulation.h"

namespace keyfold {

inline constexpr std::size_t kChunkBytes = std::size_t{256} << 10;

inline void report(benchmark::State& state, std::int64_t record_count, std::uint64_t allocations) {
  state.SetItemsProcessed(state.iterations() * record_count);
  state.counters["allocations_per_record"] =
      static_cast<double>(allocations) / static_cast<double>(state.iterations() * record_count);
}

// Times `work`, which handles so many records, after a round that brings it to its steady state.
template <class Work>
void measure(benchmark::State& state, std::int64_t record_count, Work work) {
  work();
  const std::uint64_t allocations = allocations_of([&] {
    while (state.KeepRunning()) work();
  });
  report(state, record_count, allocations);
}

// Collects whole records into chunks of the usual size.
struct Chunks {
  void add(std::string_view record) {
    if (texts.empty() || texts.back().size() >= kChunkBytes) texts.emplace_back();
    texts.back() += record;
    ++record_count;
  }

  std::vector<std::string> texts;
  std::int64_t record_count = 0;
};

inline Chunks prediction_chunks(const PredictionWorkload& workload) {
  Chunks chunks;
  write_predictions(workload, [&chunks](std::string_view record) { chunks.add(record); });
  return chunks;
}

inline Chunks widget_chunks(const WidgetWorkload& workload) {
  Chunks chunks;
  write_widgets(workload, [&chunks](std::string_view record) { chunks.add(record); });
  return chunks;
}

inline Pipeline feed_pipeline() { return pipeline_of("json", {"t"}, {{"t"}}); }

inline Pipeline widgets_pipeline() {
  return pipeline_of("debezium", {"widgets", "prices"},
                     {{.topic = "t", .joins = {join_of("price", 1, "widget_id", "id")}}});
}

// Decodes at once; the stages run on run_until_idle().
inline void submit_all(SimulatedEngine& engine, const Chunks& chunks) {
  for (const std::string& text : chunks.texts) engine.submit(engine.decode(text));
  engine.submit(InputEvent::Kind::kEndOfSource);
}

// Times the stages after decoding, from empty state.
inline void measure_stages(benchmark::State& state, const Pipeline& pipeline, const Chunks& chunks) {
  std::unique_ptr<Simulation> simulation;
  std::uint64_t allocations = 0;
  while (state.KeepRunning()) {
    state.PauseTiming();
    simulation = std::make_unique<Simulation>(pipeline, SimulationSettings{.keeps_records = false});
    submit_all(simulation->engine, chunks);
    state.ResumeTiming();
    allocations += allocations_of([&] { simulation->engine.run_until_idle(); });
  }
  report(state, chunks.record_count, allocations);
}

}  // namespace keyfold
