// The engine without threads: one caller drives every shard, in an order chosen by a seed.
//
// A shard with nothing to do sleeps until a wake-up comes, as a worker does, so a
// lost wake-up shows as a run that never finishes.
#pragma once

#include <deque>
#include <memory>
#include <span>
#include <string>
#include <vector>

#include "bench/generate/random.h"
#include "engine/runtime/stage_graph.h"
#include "io/formats/text_decoder.h"
#include "io/rows/json_row_patcher.h"
#include "pipeline/planner.h"
#include "tests/support/memory_store.h"

namespace keyfold {

struct SimulationSettings {
  std::uint64_t seed = 0;
  std::uint32_t shard_count = 1;
  std::size_t backlog_limit_bytes = std::size_t{4} << 20;
  bool is_coalescing = false;  // Until caught up.
  bool keeps_records = true;
  std::size_t piece_changes = 4096;
  std::size_t turn_budget = 16'384;
  bool has_windows = false;   // Each ends at a kEndOfWindow.
  bool skips_faults = false;  // Of queries.
  std::size_t state_bytes = std::size_t{1} << 40;
  bool keeps_feed_rows = false;
};

// A pipeline that needs no server, resolved.
struct Plans {
  explicit Plans(const Pipeline& pipeline, const SimulationSettings& settings = {});

  InputPlan inputs;
  Plan stages;
};

// For input that is valid.
class SimulatedEngine final : private Exchange, private Observer {
 public:
  // What it is given must outlive it. `sources` are only asked for their positions, at checkpoints.
  SimulatedEngine(const Plans& plans, const SimulationSettings& settings, Sink& sink,
                  Checkpointer* checkpointer = nullptr, std::span<const std::unique_ptr<Source>> sources = {},
                  Store* store = nullptr);
  ~SimulatedEngine() override;

  // Restoring, adopting and rehearsing come before start().
  [[nodiscard]] StageGraph& graph() { return graph_; }
  void rehearse();
  void start(const Timeline& timeline = {}) {
    graph_.shard(kSequencerShard).start_sequencing(timeline);
    wake(kSequencerShard);
  }

  // `text` is whole records.
  [[nodiscard]] std::shared_ptr<DecodedChunk> decode(std::string_view text, std::uint32_t source = 0,
                                                     OnApplied on_applied = {});
  // Events are numbered as submitted, and reach the sequencer in any order.
  void submit(std::shared_ptr<DecodedChunk> chunk, std::uint32_t source = 0);
  void submit(InputEvent::Kind kind, std::uint32_t source = 0);

  // Delivers one message, gives one shard a turn, or commits. False if there is nothing to do; throws if that is a
  // stall.
  bool advance();
  void run_until_idle();

  [[nodiscard]] bool is_finished() const { return is_finished_; }
  [[nodiscard]] const Stats& stats() const { return stats_; }
  [[nodiscard]] std::size_t peak_backlog_bytes() const { return peak_backlog_bytes_; }

 private:
  struct Move {
    enum class Kind : std::uint8_t { kDeliver, kRunShard, kFinishDecoding, kPassBarrier, kCommit };
    Kind kind;
    std::uint32_t index;  // Of the wire or shard.
  };

  struct Sent {
    Message message;
    bool wakes = false;
  };

  void list_moves();
  void make(Move move);
  void deliver(std::uint32_t shard, Sent sent);
  void pass_barrier();
  void commit();

  void send(std::uint32_t from_shard, std::uint32_t to_shard, Message message) override;
  void wake(std::uint32_t shard) override;
  [[nodiscard]] bool is_decoding() const override { return !decoded_.empty(); }

  void reject_record(Place place, std::string_view cause, std::string_view text, bool ends_run) override;
  void drop_with_bad_record(Place /*place*/, std::string_view /*cause*/, std::string_view /*text*/) override {}
  void reject_fault(std::string_view /*topic*/, const QueryFault& /*fault*/) override {}
  void reject_document(std::string_view /*topic*/, std::string_view /*key*/, std::string_view /*document*/,
                       std::size_t /*size_bytes*/, std::size_t /*limit_bytes*/) override {}
  void note_large_output(std::string_view /*topic*/, std::uint64_t /*sent_bytes*/,
                         std::uint64_t /*read_bytes*/) override {}
  void refuse_prune(std::string_view /*cause*/) override {}
  void notice(Place /*place*/, NoticeKind /*kind*/, std::string_view /*text*/, std::uint64_t /*count*/) override {}

  const Plans& plans_;
  std::span<const std::unique_ptr<Source>> sources_;
  Random random_;
  Stats stats_;
  JsonRowPatcher patcher_;
  ChunkBuilder builder_;
  std::deque<TextDecoder> decoders_;  // By source.
  std::shared_ptr<Input> input_ = std::make_shared<Input>();
  MemoryStore own_store_;
  MemoryBudget budget_;
  RunContext context_;
  StageGraph graph_;

  std::vector<bool> is_awake_;
  std::vector<std::deque<Sent>> wires_;  // By sender, then receiver.
  std::vector<InputEvent> decoded_;
  std::shared_ptr<Barrier> reached_barrier_;
  std::shared_ptr<Barrier> released_barrier_;
  Checkpoint checkpoint_;
  std::vector<Move> moves_;
  std::uint64_t next_number_ = 0;
  bool is_finished_ = false;
  std::size_t peak_backlog_bytes_ = 0;
};

}  // namespace keyfold
