#include "engine/runtime/worker_pool.h"

#include <pthread.h>

#include <algorithm>
#include <atomic>
#include <deque>
#include <optional>
#include <string>
#include <thread>

#include "engine/core/stopwatch.h"
#include "engine/runtime/doorbell.h"
#include "engine/runtime/queue.h"
#include "engine/steps/chunk_builder.h"

namespace keyfold {
namespace {

// A chunk that one huge record inflated is not worth keeping.
constexpr std::size_t kMaxPooledBytes = std::size_t{8} << 20;
constexpr std::size_t kMaxSpareChunks = 16;
constexpr std::uint64_t kAwake = ~std::uint64_t{0};  // In place of a ticket.

}  // namespace

struct WorkerPool::DecodeJob {
  InputEvent event;
  std::unique_ptr<Chunk> chunk;
};

struct WorkerPool::Worker {
  Turn take_turn() {
    while (const std::size_t count = inbox.pop(messages)) {
      for (Message& message : std::span(messages).first(count)) shard->deliver(std::move(message));
    }
    return shard->run();
  }

  Shard* shard = nullptr;
  std::vector<Message> messages = std::vector<Message>(64);  // Each pop looks at every sender.
  Queue<Message> inbox;
  Doorbell doorbell;
  std::thread thread;
  // Written in this order before it sleeps. While the doorbell still has that ticket, it has nothing that it can do.
  std::atomic<bool> has_pending_work{false};
  std::atomic<std::uint64_t> idle_ticket{kAwake};
};

// A stack for each worker, so that it reuses memory that is still in its own cache.
struct WorkerPool::SpareChunks {
  // Null if there is none.
  std::unique_ptr<DecodedChunk> take() {
    const std::lock_guard lock(mutex);
    if (chunks.empty()) return nullptr;
    std::unique_ptr<DecodedChunk> chunk = std::move(chunks.back());
    chunks.pop_back();
    return chunk;
  }

  void put(std::unique_ptr<DecodedChunk> used) {
    if (used->size_bytes() > kMaxPooledBytes) return;
    used->clear();
    const std::lock_guard lock(mutex);
    if (chunks.size() < kMaxSpareChunks) chunks.push_back(std::move(used));
  }

  std::mutex mutex;
  std::vector<std::unique_ptr<DecodedChunk>> chunks;
};

struct WorkerPool::State {
  std::deque<SpareChunks> spares;  // By worker. First, so that they outlive every chunk that returns to them.
  Queue<DecodeJob> jobs;
  std::atomic<std::size_t> decoding_count{0};
  std::deque<Worker> workers;
  std::atomic<bool> is_stopped{false};
  std::unique_ptr<OrderWatch> order_watch;  // Null if no table needs it.
};

WorkerPool::WorkerPool(const Plan& plan) : plan_(plan), state_(std::make_unique<State>()) {
  for (std::uint32_t index = 0; index < plan.shard_count; ++index) {
    state_->workers.emplace_back();
    state_->spares.emplace_back();
  }
  if (!plan.slice.is_whole() && std::ranges::any_of(plan.tables, &TablePlan::needs_one_order))
    state_->order_watch = std::make_unique<OrderWatch>();
}

WorkerPool::~WorkerPool() {
  stop();
  join();
}

void WorkerPool::attach(StageGraph& graph) {
  for (std::uint32_t index = 0; index < plan_.shard_count; ++index) state_->workers[index].shard = &graph.shard(index);
}

void WorkerPool::run_until_idle() {
  for (bool has_worked = true; std::exchange(has_worked, false);) {
    for (Worker& worker : state_->workers) has_worked = worker.take_turn() != Turn::kIdle || has_worked;
  }
}

void WorkerPool::start(bool is_adopting, Stats& stats, const std::function<void(std::exception_ptr)>& on_failure) {
  for (std::uint32_t index = 0; index < plan_.shard_count; ++index) {
    state_->workers[index].thread = std::thread([this, index, is_adopting, on_failure, &stats] {
      ::pthread_setname_np(::pthread_self(), ("worker-" + std::to_string(index)).c_str());
      try {
        ChunkBuilder builder(plan_, is_adopting, state_->order_watch.get());
        work(index, builder, stats);
      } catch (...) {
        on_failure(std::current_exception());
      }
    });
  }
}

void WorkerPool::submit(InputEvent event, std::unique_ptr<Chunk> chunk) {
  if (!chunk) {
    state_->workers[kSequencerShard].inbox.push(std::move(event));
    wake(kSequencerShard);
    return;
  }
  ++state_->decoding_count;
  state_->jobs.push({std::move(event), std::move(chunk)});
  for (Worker& worker : state_->workers) {
    if (worker.doorbell.ring()) break;
  }
}

// Tickets only grow, so if two looks find the same ones, there was a moment between them at which all workers were
// idle.
bool WorkerPool::is_stalled() const {
  const auto sum_idle_tickets = [this]() -> std::optional<std::uint64_t> {
    std::uint64_t sum = 0;
    for (const Worker& worker : state_->workers) {
      const std::uint64_t ticket = worker.doorbell.ticket();
      if (worker.idle_ticket.load() != ticket) return std::nullopt;
      sum += ticket;
    }
    return sum;
  };
  const std::optional<std::uint64_t> first_look = sum_idle_tickets();
  const auto is_pending = [](const Worker& worker) { return worker.has_pending_work.load(); };
  return first_look && std::ranges::any_of(state_->workers, is_pending) && sum_idle_tickets() == first_look;
}

void WorkerPool::stop() {
  state_->is_stopped.store(true);
  for (Worker& worker : state_->workers) worker.doorbell.ring();
}

void WorkerPool::join() {
  for (Worker& worker : state_->workers) {
    if (worker.thread.joinable()) worker.thread.join();
  }
}

void WorkerPool::send(std::uint32_t from_shard, std::uint32_t to_shard, Message message) {
  Worker& receiver = state_->workers[to_shard];
  if (from_shard == to_shard) {
    receiver.shard->deliver(std::move(message));
  } else {
    receiver.inbox.push(std::move(message));
  }
}

void WorkerPool::wake(std::uint32_t shard) { state_->workers[shard].doorbell.ring(); }

bool WorkerPool::is_decoding() const { return state_->decoding_count.load() > 0; }

void WorkerPool::work(std::uint32_t index, ChunkBuilder& builder, Stats& stats) {
  Worker& worker = state_->workers[index];
  while (true) {
    const std::uint64_t ticket = worker.doorbell.ticket();
    if (state_->is_stopped.load()) return;
    // A stage that yields makes way for decoding too.
    const Turn turn = worker.take_turn();
    if (turn == Turn::kWorked || decode_one(index, builder, stats) || turn == Turn::kYielded) continue;
    worker.has_pending_work.store(worker.shard->has_pending_work());
    worker.idle_ticket.store(ticket);
    const Stopwatch watch;
    worker.doorbell.sleep(ticket);
    worker.idle_ticket.store(kAwake);
    stats.shards[index].worker.front().idle_ns.add(watch.elapsed_ns());
  }
}

bool WorkerPool::decode_one(std::uint32_t index, ChunkBuilder& builder, Stats& stats) {
  DecodeJob job;
  if (state_->jobs.pop({&job, 1}) == 0) return false;
  const Stopwatch watch;
  SpareChunks& spares = state_->spares[index];
  builder.start(spares.take());
  builder.set_source(job.event.source, job.event.is_of_live_source);
  job.chunk->decode(index, builder);
  job.event.chunk = {builder.finish().release(),
                     [&spares](DecodedChunk* used) { spares.put(std::unique_ptr<DecodedChunk>(used)); }};
  send(index, kSequencerShard, std::move(job.event));
  --state_->decoding_count;
  wake(kSequencerShard);
  job.chunk.reset();
  stats.charge(stats.shards[index].worker.front().decode_ns, "decode", watch);
  return true;
}

}  // namespace keyfold
