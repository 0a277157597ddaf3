// Whole runs on real threads, from a mapped file to null output, with and without checkpoints. The
// allocations are the steady state's: what the second half of the input adds to a run of the first.
#include <unistd.h>

#include <filesystem>
#include <fstream>

#include "bench/inputs.h"
#include "runner/run.h"

namespace keyfold {
namespace {

void measure_runs(benchmark::State& state, Pipeline pipeline, const Chunks& chunks) {
  const auto folder = std::filesystem::temp_directory_path() / ("keyfold-bench-" + std::to_string(::getpid()));
  std::filesystem::create_directory(folder);
  std::vector<std::string> flags{"--output=null", "--name=t", "--workers=2", "--quiet"};
  if (state.range(0) != 0) flags.insert(flags.end(), {"--state-dir", folder / "state", "--commit-interval=100ms"});
  const RunOptions options = parse_run_flags(flags, pipeline);
  const auto run = [&](const char* file) {
    std::filesystem::remove_all(folder / "state");
    pipeline.sources.front().files = {folder / file};
    StopRequest stop;
    return allocations_of([&] { std::ignore = run_pipeline(pipeline, options, stop, Teardown::kLeaveToExit); });
  };
  {
    std::ofstream half(folder / "half");
    std::ofstream whole(folder / "whole");
    for (std::size_t index = 0; index < chunks.texts.size(); ++index) {
      whole << chunks.texts[index];
      if (index < chunks.texts.size() / 2) half << chunks.texts[index];
    }
  }
  const std::uint64_t of_half = run("half");
  std::uint64_t allocations = 0;
  while (state.KeepRunning()) allocations += 2 * (std::max(run("whole"), of_half) - of_half);
  report(state, chunks.record_count, allocations);
  std::filesystem::remove_all(folder);
}

void with_and_without_state(benchmark::internal::Benchmark* runs) {
  runs->ArgName("state")->Arg(0)->Arg(1)->Iterations(3)->UseRealTime()->Unit(benchmark::kMillisecond);
}

void run_feed(benchmark::State& state) {
  measure_runs(state, feed_pipeline(), prediction_chunks({.events = 500'000, .keys = 20'000}));
}
BENCHMARK(run_feed)->Apply(with_and_without_state);

void run_join(benchmark::State& state) {
  measure_runs(state, widgets_pipeline(), widget_chunks({.rows = 20'000, .updates = 800'000}));
}
BENCHMARK(run_join)->Apply(with_and_without_state);

}  // namespace
}  // namespace keyfold
