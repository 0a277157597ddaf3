// Exactly once, in the simulator: several sources, the real commit protocol, and a crash or failure at any point.
//
// At every commit, each key's records must equal a plain model's. Each restart has other settings. In a cluster,
// it is on any of three machines, whose folders follow the state topic.
#include <gtest/gtest.h>

#include <algorithm>

#include "engine/core/hash.h"
#include "io/state/saved_blocks.h"
#include "runner/commit_protocol.h"
#include "tests/support/faulty_storage.h"
#include "tests/support/model_queries.h"
#include "tests/support/random_pipeline.h"
#include "tests/support/seeds.h"
#include "tests/support/simulated_state_topic.h"

namespace keyfold {
namespace {

// The model, and how far each source has come in it.
struct Expected {
  PlainModel model;
  std::vector<std::size_t> positions;

  [[nodiscard]] bool stands_at(const Timeline& timeline, const std::vector<std::size_t>& reached) const {
    return positions == reached && model.closed_step() == timeline.closed_step &&
           model.is_window_open() == timeline.is_window_open && model.is_adopting() == timeline.is_adopting;
  }
};

// What outlives a process.
struct World {
  World(std::uint64_t seed, bool has_cluster) : random(seed), is_cluster(has_cluster) {
    for (auto& machine : machines) machine = std::make_unique<FaultyStorage>(faults);
    for (std::uint32_t source = 0; source < pipeline.sources.size(); ++source)
      scripts.push_back(random_script(random, pipeline, source));
  }

  // A store can be resumed only by as many workers as left it.
  SimulationSettings next_settings() {
    SimulationSettings settings = random_settings(random);
    if (random.chance(0.7)) settings.shard_count = usual_shard_count;
    settings.keeps_feed_rows = true;
    return settings;
  }

  [[nodiscard]] FaultyStorage& storage() const { return *machines[owner]; }

  // Standbys read some of the state topic, a disk may be lost, and any machine is given the slice.
  void hand_over() {
    if (random.chance(0.1)) machines[random.below(machines.size())] = std::make_unique<FaultyStorage>(faults);
    for (const auto& machine : machines) {
      std::ignore = random.chance(0.5) && survives([&] {
                      MirrorReader reader(*machine);
                      state_topic.read(reader, true);
                    });
      if (random.chance(0.2)) machine->cut_power();
    }
    owner = random.below(machines.size());
  }

  Random random;
  const bool is_cluster;
  Pipeline pipeline = random_pipeline(random);
  std::uint32_t usual_shard_count = 1 + random.below(4);
  std::vector<std::vector<ScriptRecord>> scripts;  // By source.
  Faults faults{random};
  std::array<std::unique_ptr<FaultyStorage>, 3> machines;
  std::size_t owner = 0;
  bool rebuilds = false;  // Until a commit has succeeded.

  // These four are Kafka's, and change together.
  SimulatedStateTopic state_topic{faults};
  Histories topics;
  std::optional<ProgressRecord> progress;
  std::optional<Expected> committed;
};

// Its position is a count of its script's records.
struct ScriptSource final : Source {
  explicit ScriptSource(std::size_t& count) : applied(count) {}
  void read(Intake& /*intake*/) override {}
  [[nodiscard]] Position position() const override { return {std::to_string(applied), ""}; }
  void resume(std::string_view position) override { applied = std::stoul(std::string(position)); }

  std::size_t& applied;
};

// One process, from its start to its stop or crash.
class Process final : private Checkpointer {
 public:
  explicit Process(World& world)
      : world_(world),
        random_(world.random),
        settings_(world.next_settings()),
        plans_(world.pipeline, settings_),
        applied_(world.scripts.size()),
        sent_(world.topics),
        sink_(plans_.stages, &sent_),
        store_(world.storage().make_store(0)),
        commits_(StateFolder(world.storage(), std::array<std::uint64_t, 3>{0, 8, 4000}[random_.below(3)]),
                 open_progress(), *store_, plans_.stages, {"p", plans_.inputs.definition, false}),
        sources_(make_sources(applied_)),
        engine_(plans_, settings_, sink_, this, sources_, store_.get()),
        expected_(recover()),
        submitted_(expected_.positions) {
    expected_.model.start(settings_.is_coalescing, settings_.has_windows);
  }

  // True if it read everything, and was not stopped first.
  bool run(bool may_stop) {
    while (!has_submitted_all() && !(may_stop && random_.chance(0.01))) {
      submit_chunk(random_.below(submitted_.size()));
      if (random_.chance(0.2)) mark(InputEvent::Kind::kEndOfWindow);
      if (random_.chance(0.1) && may_catch_up()) mark(InputEvent::Kind::kCaughtUp);
      if (random_.chance(0.3)) mark(InputEvent::Kind::kCheckpoint);
      advance(random_.below(random_.chance(0.3) ? 600 : 20));
    }
    if (has_submitted_all() && may_catch_up()) mark(InputEvent::Kind::kCaughtUp);
    mark(InputEvent::Kind::kEndOfRun);
    advance(~std::size_t{0});
    EXPECT_TRUE(engine_.is_finished());
    EXPECT_EQ(world_.topics, expected_.model.histories());
    return has_submitted_all();
  }

 private:
  // Kafka's side of a commit. The process may die without learning that it succeeded.
  struct Transaction final : ProgressStore {
    explicit Transaction(Process& owner) : process(owner), world(owner.world_) {}
    TopicEnds flush() override {
      world.faults.point();
      return {};
    }
    void commit(const ProgressRecord& record) override {
      world.faults.point();
      world.state_topic.commit();
      world.topics = process.sent_;
      world.progress = record;
      world.committed = process.checkpoints_.front();
      world.rebuilds = false;
      world.faults.point();
    }

    Process& process;
    World& world;
  };

  // As run_slice() does.
  std::unique_ptr<ProgressStore> open_progress() {
    auto transaction = std::make_unique<Transaction>(*this);
    if (!world_.is_cluster) return transaction;
    auto mirror =
        std::make_unique<MirrorWriter>(world_.storage(), world_.state_topic.make_log(), std::move(transaction));
    // A folder is fetched in so many operations that it would seldom come through.
    const double chance = world_.faults.chance();
    world_.faults.set_chance(random_.chance(0.8) ? 0 : chance);
    MirrorReader reader(world_.storage());
    world_.state_topic.read(reader, false);
    reader.save();
    world_.faults.set_chance(chance);
    if (!world_.progress) return mirror;
    if (reader.index() == nullptr || !reader.index()->is_of(*world_.progress))
      throw std::logic_error("the state topic has the committed checkpoint");
    mirror->continue_from(*reader.index());
    return mirror;
  }

  static std::vector<std::unique_ptr<Source>> make_sources(std::vector<std::size_t>& applied) {
    std::vector<std::unique_ptr<Source>> sources;
    sources.reserve(applied.size());
    for (std::size_t& count : applied) sources.push_back(std::make_unique<ScriptSource>(count));
    return sources;
  }

  // As run_pipeline() does.
  Expected recover() {
    if (!world_.rebuilds) {
      const auto saved = find_resumable(world_.storage(), world_.progress, {"p", plans_.inputs.definition, false});
      if (saved.has_value() != world_.committed.has_value()) throw std::logic_error("state exists if it was committed");
      if (saved && world_.committed) {
        for (std::size_t source = 0; source < sources_.size(); ++source)
          sources_[source]->resume(saved->manifest.sources[source].position.bytes);
        const Timeline start = restore(*saved);
        EXPECT_TRUE(world_.committed->stands_at(start, applied_));
        engine_.start(start);
        return *world_.committed;
      }
    }
    for (const auto& [name, values] : world_.topics) {
      const std::size_t blank = name.find(' ');
      const std::vector<ViewConfig>& views = world_.pipeline.views;
      const auto view = std::ranges::find(views, name.substr(0, blank), &ViewConfig::topic) - views.begin();
      engine_.graph().adopt(static_cast<std::uint32_t>(view), {std::string_view(name).substr(blank + 1)},
                            values.back().empty() ? Digest{} : digest_of(values.back()));
    }
    commits_.start_afresh();
    const bool prunes = !world_.topics.empty() && random_.chance(0.5);
    engine_.start({.is_adopting = !world_.topics.empty(), .prunes = prunes});
    return {PlainModel(world_.pipeline, world_.topics, prunes), applied_};
  }

  Timeline restore(const SavedCheckpoint& saved) {
    const OnBlock restore_block = [this](std::string_view block) { engine_.graph().restore(block); };
    if (!commits_.can_resume_store(saved)) {
      SavedCheckpoint rest = saved;
      if (world_.is_cluster && !saved.has_store() && random_.chance(0.8)) rest.loaded_end = preload(saved);
      read_saved_blocks(world_.storage(), rest, 0, restore_block);
      return commits_.continue_from(saved, saved.manifest);
    }
    Timeline start = commits_.resume_store(saved, restore_block);
    engine_.graph().resume_from_store();
    return start;
  }

  // As a standby's Preloader does. Gives how far it has come.
  std::uint64_t preload(const SavedCheckpoint& saved) {
    std::uint64_t loaded_end = 0;
    for (std::uint64_t number = 1; number <= saved.manifest.progress.checkpoint; ++number) {
      std::optional<SavedCheckpoint> range = find_checkpoint(world_.storage(), saved.file, number);
      if (!range || range->manifest.progress.checkpoint != number || random_.chance(0.3)) continue;
      range->loaded_end = loaded_end;
      read_blocks(world_.storage(), *range, [&](std::string_view block) {
        engine_.graph().restore(block);
        if (loaded_end > 0 && random_.chance(0.1)) engine_.rehearse();
      });
      engine_.rehearse();
      loaded_end = range->end;
    }
    return loaded_end;
  }

  void submit_chunk(std::uint32_t source) {
    const std::vector<ScriptRecord>& script = world_.scripts[source];
    const std::size_t first = submitted_[source];
    std::string text;
    for (std::uint32_t left = 1 + random_.below(4); left > 0 && submitted_[source] < script.size(); --left) {
      const ScriptRecord& record = script[submitted_[source]++];
      text += record.text;
      if (record.step.empty()) continue;
      expected_.model.apply_step(source, record.step);
      expected_.positions[source] = submitted_[source];
    }
    const auto on_applied = [=, this](const DecodedChunk&, std::uint32_t count) { applied_[source] = first + count; };
    engine_.submit(engine_.decode(text, source, on_applied), source);
  }

  void mark(InputEvent::Kind kind) {
    using Kind = InputEvent::Kind;
    engine_.submit(kind);
    if (kind == Kind::kEndOfWindow) expected_.model.end_window();
    if (kind == Kind::kCaughtUp) expected_.model.catch_up();
    if (kind == Kind::kEndOfRun) expected_.model.end_run(true);
    if (kind == Kind::kCheckpoint || kind == Kind::kEndOfRun) checkpoints_.push_back(expected_);
    is_caught_up_ = is_caught_up_ || kind == Kind::kCaughtUp;
  }

  void advance(std::size_t move_count) {
    for (; move_count > 0 && engine_.advance(); --move_count) {
      if (world_.faults.is_due(0.01)) throw Crash();
    }
  }

  // Once, between steps, and when no source is empty, which would refuse a prune.
  [[nodiscard]] bool may_catch_up() const {
    return !is_caught_up_ && submitted_ == expected_.positions && std::ranges::count(submitted_, 0) == 0;
  }
  [[nodiscard]] bool has_submitted_all() const {
    return std::ranges::equal(submitted_, world_.scripts, {}, {}, &std::vector<ScriptRecord>::size);
  }

  Saving begin(const StateSize& size) override {
    StateSize told = size;
    told.may_pause = size.may_pause && random_.chance(0.2);
    return commits_.begin(told);
  }
  void write_block(std::string_view block) override { commits_.write_block(block); }
  void write_copy(std::string_view block) override { commits_.write_copy(block); }
  void seal(bool is_copy_whole) override {
    sealed_ = applied_;
    commits_.seal(is_copy_whole);
  }
  void commit(const Checkpoint& checkpoint) override {
    // The engine leaves out a checkpoint that has nothing new.
    while (!checkpoints_.empty() && !checkpoints_.front().stands_at(checkpoint.timeline, sealed_))
      checkpoints_.pop_front();
    if (checkpoints_.empty()) throw std::logic_error("a checkpoint stands where none was asked for");
    EXPECT_EQ(sent_, checkpoints_.front().model.histories());
    if (testing::Test::HasFailure()) throw Crash();
    commits_.commit(checkpoint);
  }

  World& world_;
  Random& random_;
  const SimulationSettings settings_;
  const Plans plans_;
  std::vector<std::size_t> applied_;  // By source.
  std::vector<std::size_t> sealed_;   // The same at the last checkpoint.
  Histories sent_;                    // With the open transaction.
  RecordingSink sink_;
  const std::unique_ptr<WorkingStore> store_;
  CommitProtocol commits_;
  const std::vector<std::unique_ptr<Source>> sources_;
  SimulatedEngine engine_;
  Expected expected_;                   // After all that has been submitted.
  std::vector<std::size_t> submitted_;  // By source.
  std::deque<Expected> checkpoints_;    // Asked for, and not yet passed.
  bool is_caught_up_ = false;
};

void run_through_faults(World& world) {
  constexpr int kMaxFaultyRuns = 20;
  Random& random = world.random;
  const bool can_adopt = std::ranges::count(world.pipeline.views, Envelope::kDiff, &ViewConfig::envelope) == 0;
  bool is_done = false;
  for (int count = 0; !is_done && !testing::Test::HasFailure(); ++count) {
    const bool is_faulty = count < kMaxFaultyRuns;
    world.faults.set_chance(is_faulty ? 0.01 + (0.08 * random.fraction()) : 0);
    std::ignore = survives([&] { is_done = Process(world).run(is_faulty); });
    if (random.chance(0.5)) world.storage().cut_power();
    if (is_faulty && can_adopt && random.chance(0.05)) world.rebuilds = true;
    if (world.is_cluster) world.hand_over();
  }
}

TEST(CrashSimulation, EveryKeysRecordsAreCommittedExactlyOnce) {
  for_each_seed(400, [](std::uint64_t seed) {
    World world(seed, false);
    run_through_faults(world);
  });
}

// Each query that has its table's key passes a delete on in its own way.
TEST(CrashSimulation, ADeleteOfAnAdoptedKeyOutlivesARestart) {
  std::vector<ModelQuery> queries;
  std::ranges::copy_if(model_queries(), std::back_inserter(queries), &ModelQuery::has_table_key);
  for_each_seed(100, [&](std::uint64_t seed) {
    World world(seed, false);
    const ModelQuery& query = queries[seed % queries.size()];
    const auto table_count = static_cast<std::uint32_t>(world.pipeline.tables.size());
    world.pipeline.views.clear();
    add_view(world.pipeline, query_view("v", sql_of(query, 0, table_count - 1), table_count, query.key));
    for (std::uint32_t id = 0; id < kIdCount; ++id) world.topics["v " + std::to_string(id)] = {"{}"};
    run_through_faults(world);
  });
}

TEST(CrashSimulation, ASliceIsHandedOverAtAnyPointOfACommit) {
  for_each_seed(200, [](std::uint64_t seed) {
    World world(seed, true);
    run_through_faults(world);
  });
}

}  // namespace
}  // namespace keyfold
