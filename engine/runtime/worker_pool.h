// The worker threads. Each runs one shard, decodes chunks when its shard has nothing to do, and
// sleeps when there is neither.
#pragma once

#include <exception>
#include <functional>
#include <memory>

#include "engine/runtime/stage_graph.h"

namespace keyfold {

class ChunkBuilder;

class WorkerPool : public Exchange {
 public:
  explicit WorkerPool(const Plan& plan);
  ~WorkerPool() override;

  // Before anything else.
  void attach(StageGraph& graph);
  // Before start(). The calling thread does the work of all.
  void run_until_idle();
  // `on_failure` is called from a worker that threw.
  void start(bool is_adopting, Stats& stats, const std::function<void(std::exception_ptr)>& on_failure);
  // Thread-safe. The chunk, if there is one, is decoded into the event on its way to the sequencer.
  void submit(InputEvent event, std::unique_ptr<Chunk> chunk);
  // Thread-safe. True if all workers sleep though some have pending work, which no further input can change.
  [[nodiscard]] bool is_stalled() const;
  // Workers end without looking for more work.
  void stop();
  void join();

  void send(std::uint32_t from_shard, std::uint32_t to_shard, Message message) override;
  void wake(std::uint32_t shard) override;
  [[nodiscard]] bool is_decoding() const override;

 private:
  struct DecodeJob;
  struct SpareChunks;
  struct Worker;
  struct State;

  void work(std::uint32_t index, ChunkBuilder& builder, Stats& stats);
  [[nodiscard]] bool decode_one(std::uint32_t index, ChunkBuilder& builder, Stats& stats);

  const Plan& plan_;
  std::unique_ptr<State> state_;
};

}  // namespace keyfold
