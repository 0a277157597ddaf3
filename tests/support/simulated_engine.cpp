#include "tests/support/simulated_engine.h"

#include <fmt/core.h>

#include <algorithm>

namespace keyfold {

Plans::Plans(const Pipeline& pipeline, const SimulationSettings& settings) {
  static const RunOptions defaults = parse_run_flags({"--name=simulated"}, pipeline);
  RunOptions options = defaults;
  options.workers = settings.shard_count;
  options.coalescing = {settings.is_coalescing, std::chrono::milliseconds(settings.has_windows ? 1 : 0)};
  options.skips_bad_input = settings.skips_faults;
  inputs = plan_inputs(pipeline, options);
  stages = plan_stages(pipeline, options, inputs, requested_topics(pipeline, options));
  stages.state_bytes = settings.state_bytes;
  stages.keeps_feed_rows = settings.keeps_feed_rows;
}

SimulatedEngine::SimulatedEngine(const Plans& plans, const SimulationSettings& settings, Sink& sink,
                                 Checkpointer* checkpointer, std::span<const std::unique_ptr<Source>> sources,
                                 Store* store)
    : plans_(plans),
      sources_(sources),
      random_(settings.seed),
      stats_(plans.stages),
      patcher_(plans.inputs.tables, settings.shard_count),
      builder_(plans.stages),
      budget_(plans.stages.state_bytes),
      context_{plans.stages,
               *this,
               *this,
               patcher_,
               stats_,
               store != nullptr ? *store : own_store_,
               budget_,
               checkpointer,
               [](Trouble) { throw std::logic_error("valid input caused trouble"); },
               [this](std::shared_ptr<Barrier> barrier) { reached_barrier_ = std::move(barrier); },
               settings.backlog_limit_bytes,
               settings.piece_changes,
               settings.turn_budget},
      graph_(context_, sink),
      is_awake_(settings.shard_count),
      wires_(std::size_t{settings.shard_count} * settings.shard_count) {
  for (const SourcePlan& source : plans.inputs.sources) decoders_.emplace_back(source.decode, plans.inputs.tables);
}

SimulatedEngine::~SimulatedEngine() = default;

void SimulatedEngine::rehearse() {
  graph_.rehearse([this] {
    is_awake_.assign(is_awake_.size(), true);
    run_until_idle();
  });
}

std::shared_ptr<DecodedChunk> SimulatedEngine::decode(std::string_view text, std::uint32_t source,
                                                      OnApplied on_applied) {
  builder_.start();
  builder_.set_input(input_);
  builder_.set_on_applied(std::move(on_applied));
  if (plans_.inputs.sources[source].decode.format->framing == Framing::kSse) {
    decoders_[source].decode_sse(text, 0, builder_);
  } else {
    decoders_[source].decode_json(text, 0, builder_);
  }
  return builder_.finish();
}

void SimulatedEngine::submit(std::shared_ptr<DecodedChunk> chunk, std::uint32_t source) {
  decoded_.push_back({.number = next_number_++, .source = source, .chunk = std::move(chunk)});
}

void SimulatedEngine::submit(InputEvent::Kind kind, std::uint32_t source) {
  decoded_.push_back({.number = next_number_++, .kind = kind, .source = source});
}

bool SimulatedEngine::advance() {
  list_moves();
  if (!moves_.empty()) {
    make(moves_[random_.below(moves_.size())]);
    return true;
  }
  for (std::uint32_t shard = 0; shard < is_awake_.size(); ++shard) {
    if (graph_.shard(shard).has_pending_work()) throw std::logic_error(graph_.describe_stall());
  }
  return false;
}

void SimulatedEngine::run_until_idle() {
  while (advance()) {
  }
}

void SimulatedEngine::list_moves() {
  moves_.clear();
  for (std::uint32_t wire = 0; wire < wires_.size(); ++wire) {
    if (!wires_[wire].empty()) moves_.push_back({Move::Kind::kDeliver, wire});
  }
  for (std::uint32_t shard = 0; shard < is_awake_.size(); ++shard) {
    if (is_awake_[shard]) moves_.push_back({Move::Kind::kRunShard, shard});
  }
  if (!decoded_.empty()) moves_.push_back({Move::Kind::kFinishDecoding, 0});
  if (reached_barrier_) moves_.push_back({Move::Kind::kPassBarrier, 0});
  // A commit may be slow.
  if (released_barrier_ && (moves_.empty() || random_.chance(0.2))) moves_.push_back({Move::Kind::kCommit, 0});
}

void SimulatedEngine::make(Move move) {
  switch (move.kind) {
    case Move::Kind::kDeliver:
      deliver(static_cast<std::uint32_t>(move.index % is_awake_.size()), std::move(wires_[move.index].front()));
      wires_[move.index].pop_front();
      break;
    case Move::Kind::kRunShard:
      is_awake_[move.index] = false;
      if (graph_.shard(move.index).run() != Turn::kIdle) is_awake_[move.index] = true;
      break;
    case Move::Kind::kFinishDecoding: {
      const auto event = decoded_.begin() + random_.below(std::min<std::size_t>(decoded_.size(), 4));
      deliver(kSequencerShard, {std::move(*event), true});
      decoded_.erase(event);
      break;
    }
    case Move::Kind::kPassBarrier:
      pass_barrier();
      break;
    case Move::Kind::kCommit:
      commit();
      break;
  }
}

void SimulatedEngine::deliver(std::uint32_t shard, Sent sent) {
  graph_.shard(shard).deliver(std::move(sent.message));
  if (sent.wakes) is_awake_[shard] = true;
}

// A worker that is woken takes its messages. Here they may be late, and then wake it again.
void SimulatedEngine::wake(std::uint32_t shard) {
  is_awake_[shard] = true;
  for (std::size_t wire = shard; wire < wires_.size(); wire += is_awake_.size()) {
    if (!wires_[wire].empty()) wires_[wire].back().wakes = true;
  }
}

// What the supervising thread does.
void SimulatedEngine::pass_barrier() {
  released_barrier_ = std::exchange(reached_barrier_, nullptr);
  checkpoint_ = graph_.release(*released_barrier_, sources_);
}

void SimulatedEngine::commit() {
  const std::shared_ptr<Barrier> barrier = std::exchange(released_barrier_, nullptr);
  graph_.commit(*barrier, checkpoint_, sources_);
  is_finished_ = barrier->is_final;
}

void SimulatedEngine::send(std::uint32_t from_shard, std::uint32_t to_shard, Message message) {
  if (const auto* batch = std::get_if<Batch>(&message)) {
    peak_backlog_bytes_ = std::max(peak_backlog_bytes_, batch->backlog->size_bytes.load());
  }
  if (from_shard == to_shard) {
    graph_.shard(to_shard).deliver(std::move(message));
  } else {
    wires_[(from_shard * is_awake_.size()) + to_shard].push_back({std::move(message)});
  }
}

void SimulatedEngine::reject_record(Place place, std::string_view cause, std::string_view /*text*/, bool /*ends_run*/) {
  throw std::logic_error(fmt::format("line {}: {}", place.line, cause));
}

}  // namespace keyfold
