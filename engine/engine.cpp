#include "engine/engine.h"

#include <algorithm>
#include <atomic>
#include <condition_variable>
#include <mutex>
#include <set>

#include "engine/core/stopwatch.h"
#include "engine/runtime/readers.h"
#include "engine/runtime/stage_graph.h"
#include "engine/runtime/worker_pool.h"

namespace keyfold {

// The thread that calls run() supervises: it keeps time, watches the sink and the workers, and commits checkpoints.
class Engine::Run {
 public:
  Run(const Plan& plan, std::span<const std::unique_ptr<Source>> sources, RowPatcher& patcher, Sink& sink,
      Observer& observer, Store& store, Checkpointer* checkpointer)
      : plan_(plan),
        sources_(sources),
        sink_(sink),
        stats_(plan),
        budget_(plan.state_bytes),
        credits_((2 * std::size_t{plan.shard_count}) + 20),
        workers_(plan),
        readers_(sources, credits_, workers_, store, stats_),
        context_{plan,
                 workers_,
                 observer,
                 patcher,
                 stats_,
                 store,
                 budget_,
                 checkpointer,
                 [this](Trouble trouble) { note(trouble); },
                 [this](std::shared_ptr<Barrier> barrier) { on_barrier(std::move(barrier)); }},
        graph_(std::make_unique<StageGraph>(context_, sink)) {
    workers_.attach(*graph_);
  }

  Outcome run(const Timeline& start) {
    const Stopwatch since_start;
    graph_->shard(kSequencerShard).start_sequencing(start);
    try {
      workers_.start(start.is_adopting, stats_, [this](const std::exception_ptr& failure) { abort(failure); });
      readers_.start([this](const std::exception_ptr& failure) { remember(failure); });
      supervise();
    } catch (...) {
      abort(std::current_exception());
    }
    const bool was_stopped = readers_.is_stopped();
    readers_.stop();
    workers_.stop();
    readers_.join();
    workers_.join();
    if (is_stalled_) abort(std::make_exception_ptr(std::runtime_error(graph_->describe_stall())));

    const Stopwatch draining;
    if (!is_aborted_) sink_.finish();
    stats_.charge(stats_.drain_ns, "drain", draining);
    stats_.run_ns.set(since_start.elapsed_ns());

    const bool had_bad_input = had(Trouble::kBadRecord) || had(Trouble::kBadDocument);
    if (failure_ && (is_aborted_ || !had_bad_input)) std::rethrow_exception(failure_);
    if (had_bad_input) return Outcome::kBadInput;
    if (had(Trouble::kPruneRefused)) return Outcome::kPruneRefused;
    return was_stopped ? Outcome::kStopped : Outcome::kDone;
  }

 private:
  friend Engine;
  using Clock = std::chrono::steady_clock;

  void supervise() {
    constexpr std::chrono::milliseconds kCheckInterval{250};
    const std::chrono::milliseconds window = plan_.coalescing.window;
    Clock::time_point window_start = Clock::now();
    Clock::time_point last_checkpoint = window_start;
    while (!is_aborted_) {
      const auto never = Clock::time_point::max();
      const auto window_end = window.count() > 0 ? window_start + window : never;
      const auto next_checkpoint = context_.checkpointer != nullptr ? last_checkpoint + commit_interval() : never;
      const std::shared_ptr<Barrier> barrier =
          wait(std::min({Clock::now() + kCheckInterval, window_end, next_checkpoint}));
      sink_.check();
      if (context_.checkpointer != nullptr) context_.checkpointer->check();
      look_for_large_output();
      is_stalled_ = workers_.is_stalled();
      if (is_stalled_) return;
      if (barrier) {
        // After a document that could not be sent, the state is past something the topic lacks.
        if (barrier->saves && had(Trouble::kBadDocument)) return;
        graph_->commit(*barrier, graph_->release(*barrier, sources_), sources_);
        if (barrier->is_final) return;
        last_checkpoint = Clock::now();
      } else if (Clock::now() >= next_checkpoint) {
        readers_.mark(InputEvent::Kind::kCheckpoint);
        last_checkpoint = Clock::now();
      }
      if (Clock::now() >= window_end) {
        readers_.mark(InputEvent::Kind::kEndOfWindow);
        window_start = Clock::now();
      }
    }
  }

  // A document that grows with each row of a snapshot makes the output quadratic. A few records with large effects, as
  // after a restart, are not worth a word.
  void look_for_large_output() {
    constexpr std::uint64_t kMinRecords = 1000;
    constexpr std::uint64_t kMinBytes = 100'000'000;
    constexpr std::uint64_t kMinRatio = 100;
    const std::uint64_t read_bytes = stats_.total(&SourceStats::bytes);
    if (plan_.coalescing.is_on() || read_bytes == 0 || stats_.total(&SourceStats::records) < kMinRecords) return;
    for (std::size_t view = 0; view < plan_.views.size(); ++view) {
      const std::uint64_t sent_bytes = stats_.total(&ShardStats::views, view, &ViewStats::bytes);
      if (sent_bytes >= std::max(kMinBytes, kMinRatio * read_bytes) && large_views_.insert(view).second)
        context_.observer.note_large_output(plan_.views[view].topic, sent_bytes, read_bytes);
    }
  }

  // Commits cost throughput in a backfill, and waiting for one costs latency when live.
  [[nodiscard]] std::chrono::milliseconds commit_interval() const {
    const std::chrono::milliseconds usual(readers_.is_caught_up() ? 100 : 5000);
    return std::min(plan_.commit_interval.count() > 0 ? plan_.commit_interval : usual, plan_.max_commit_interval);
  }

  std::shared_ptr<Barrier> wait(Clock::time_point deadline) {
    std::unique_lock lock(mutex_);
    news_.wait_until(lock, deadline, [this] { return reached_barrier_ || is_aborted_; });
    return is_aborted_ ? nullptr : std::exchange(reached_barrier_, nullptr);
  }

  void on_barrier(std::shared_ptr<Barrier> barrier) {
    const std::lock_guard lock(mutex_);
    reached_barrier_ = std::move(barrier);
    news_.notify_one();
  }

  void note(Trouble trouble) {
    troubles_ |= 1U << static_cast<unsigned>(trouble);
    if (trouble != Trouble::kPruneRefused) readers_.stop();
  }
  [[nodiscard]] bool had(Trouble trouble) const { return (troubles_ & (1U << static_cast<unsigned>(trouble))) != 0; }

  void remember(const std::exception_ptr& failure) {
    const std::lock_guard lock(mutex_);
    if (!failure_) failure_ = failure;
  }

  void abort(const std::exception_ptr& failure) {
    remember(failure);
    {
      const std::lock_guard lock(mutex_);
      is_aborted_ = true;
      news_.notify_one();
    }
    sink_.cancel();
  }

  const Plan& plan_;
  std::span<const std::unique_ptr<Source>> sources_;
  Sink& sink_;
  Stats stats_;
  MemoryBudget budget_;
  Credits credits_;
  WorkerPool workers_;
  Readers readers_;
  RunContext context_;
  std::unique_ptr<StageGraph> graph_;
  bool is_stalled_ = false;
  std::set<std::size_t> large_views_;

  std::atomic<unsigned> troubles_{0};
  std::atomic<bool> is_aborted_{false};
  std::mutex mutex_;
  std::condition_variable news_;
  std::shared_ptr<Barrier> reached_barrier_;
  std::exception_ptr failure_;
};

Engine::Engine(const Plan& plan, std::span<const std::unique_ptr<Source>> sources, RowPatcher& patcher, Sink& sink,
               Observer& observer, Store& store, Checkpointer* checkpointer)
    : run_(std::make_unique<Run>(plan, sources, patcher, sink, observer, store, checkpointer)) {}
Engine::~Engine() = default;

void Engine::restore(std::string_view block) { run_->graph_->restore(block); }
void Engine::rehearse() {
  run_->graph_->rehearse([this] { run_->workers_.run_until_idle(); });
}
void Engine::resume_from_store() { run_->graph_->resume_from_store(); }
void Engine::adopt(std::uint32_t view, Key key, Digest digest) { run_->graph_->adopt(view, key, digest); }
void Engine::trace_to(Tracer& tracer) { run_->stats_.tracer = &tracer; }

Outcome Engine::run(const Timeline& start) { return run_->run(start); }

void Engine::trace(std::uint32_t view, std::string_view key, const VisitRow& visit) const {
  run_->graph_->shard(0).trace(
      {false, run_->plan_.root_of(view)}, [key](const Row& row) { return row.key().bytes == key; }, visit);
}
void Engine::look_up(std::uint32_t table, std::string_view key, const VisitRow& visit) const {
  run_->graph_->shard(0).trace({true, table}, [key](const Row& row) { return row.key().bytes == key; }, visit);
}

void Engine::leave_state_unfreed() {
  static auto* const left =
      new std::vector<std::unique_ptr<StageGraph>>;  // Reachable, so it is not reported as a leak.
  left->push_back(std::move(run_->graph_));
}

void Engine::stop() { run_->readers_.stop(); }
void Engine::limit_state(std::size_t state_bytes) { run_->budget_.set_limit(state_bytes); }
const Stats& Engine::stats() const { return run_->stats_; }
std::size_t Engine::chunks_in_flight() const { return run_->credits_.in_use(); }
bool Engine::is_caught_up() const { return run_->readers_.is_caught_up(); }

}  // namespace keyfold
