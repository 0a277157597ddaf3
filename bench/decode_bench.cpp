// Framing, validation, keys, projection and hashing.
#include "bench/inputs.h"

namespace keyfold {
namespace {

void decode_all(benchmark::State& state, const Pipeline& pipeline, const Chunks& chunks,
                void (TextDecoder::*decode)(std::string_view, std::size_t, ChunkBuilder&)) {
  const Plans plans(pipeline);
  ChunkBuilder out(plans.stages);
  out.start();
  TextDecoder decoder(plans.inputs.sources.front().decode, plans.inputs.tables);
  measure(state, chunks.record_count, [&] {
    for (const std::string& text : chunks.texts) {
      out.clear();
      (decoder.*decode)(text, 0, out);
    }
  });
}

void decode_json_lines(benchmark::State& state) {
  decode_all(state, feed_pipeline(), prediction_chunks({.events = 20'000}), &TextDecoder::decode_json);
}
BENCHMARK(decode_json_lines);

void decode_events_dropping_fields(benchmark::State& state) {
  Pipeline pipeline = feed_pipeline();
  pipeline.tables.front().drop = {"id", "type"};
  decode_all(state, pipeline, prediction_chunks({.events = 20'000, .is_sse = true}), &TextDecoder::decode_sse);
}
BENCHMARK(decode_events_dropping_fields);

void decode_debezium_for_a_join(benchmark::State& state) {
  decode_all(state, widgets_pipeline(), widget_chunks({.rows = 2000, .updates = 16'000}), &TextDecoder::decode_json);
}
BENCHMARK(decode_debezium_for_a_join);

}  // namespace
}  // namespace keyfold
