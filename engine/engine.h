// Runs a plan: reader threads feed the workers, and the workers feed the sink.
#pragma once

#include <cstdint>
#include <memory>
#include <span>

#include "engine/checkpoint.h"
#include "engine/core/hash.h"
#include "engine/observer.h"
#include "engine/plan.h"
#include "engine/sink.h"
#include "engine/source.h"
#include "engine/stats.h"
#include "engine/store.h"

namespace keyfold {

enum class Outcome : std::uint8_t { kDone, kStopped, kBadInput, kPruneRefused };

class Engine {
 public:
  // `sources` go by the plan's source numbers. Everything passed must outlive the engine.
  Engine(const Plan& plan, std::span<const std::unique_ptr<Source>> sources, RowPatcher& patcher, Sink& sink,
         Observer& observer, Store& store, Checkpointer* checkpointer = nullptr);
  ~Engine();

  // These come before run().
  void trace_to(Tracer& tracer);
  void restore(std::string_view block);
  // Computes joins and groups from the blocks so far, so that run() need not. It rules out the next two.
  void rehearse();
  // After the blocks, if the store holds what the same plan left in it.
  void resume_from_store();
  // The view's topic holds this key, with a value of this digest. A zero digest takes that back.
  void adopt(std::uint32_t view, Key key, Digest digest);

  // Returns once the sink has delivered everything. Rethrows the first failure of any thread, and throws
  // rather than hang if work is pending that no stage can advance.
  [[nodiscard]] Outcome run(const Timeline& start = {});

  // After a run that only replayed rows, on one worker and with no plain feed. The first visits the stored rows that a
  // key's document is made of, and the second a table's row of that key.
  void trace(std::uint32_t view, std::string_view key, const VisitRow& visit) const;
  void look_up(std::uint32_t table, std::string_view key, const VisitRow& visit) const;

  // After run(), in a process that is about to end: freeing millions of rows one by one would only delay that.
  void leave_state_unfreed();

  // These may be called from any thread.
  // Stops reading; every whole step already read is still delivered.
  void stop();
  // In place of the plan's `state_bytes`.
  void limit_state(std::size_t state_bytes);
  [[nodiscard]] const Stats& stats() const;
  [[nodiscard]] std::size_t chunks_in_flight() const;
  [[nodiscard]] bool is_caught_up() const;

 private:
  class Run;
  std::unique_ptr<Run> run_;
};

}  // namespace keyfold
