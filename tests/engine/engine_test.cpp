// A failure in any thread, or a stall, ends the run and leaves no thread behind.
#include "engine/engine.h"

#include <gmock/gmock.h>
#include <gtest/gtest.h>

#include <array>
#include <atomic>

#include "engine/steps/chunk_builder.h"
#include "io/sources/ready_chunk.h"
#include "tests/support/memory_store.h"

namespace keyfold {
namespace {

enum class Failing : std::uint8_t { kReader, kDecoder, kWriter, kDelivery };

constexpr int kGoodChunks = 200;

struct OneRowChunk final : Chunk {
  OneRowChunk(int row_number, bool should_fail) : number(row_number), fails(should_fail) {}
  void decode(std::uint32_t /*worker*/, ChunkBuilder& out) override {
    if (fails) throw std::range_error("decoder");
    const std::string key = std::to_string(number);
    out.begin_record(0);
    out.put_value(0, {key}, "{}");
  }
  int number;
  bool fails;
};

// Endless, unless it is the one to fail.
struct CountingSource final : Source {
  explicit CountingSource(Failing what) : failing(what) {}
  void read(Intake& intake) override {
    for (int number = 0;; ++number) {
      if (number == kGoodChunks && failing == Failing::kReader) throw std::range_error("reader");
      if (!intake.submit(std::make_unique<OneRowChunk>(number, number == kGoodChunks && failing == Failing::kDecoder)))
        return;
    }
  }
  Failing failing;
};

struct CountingSink final : Sink {
  struct Writer final : RecordWriter {
    explicit Writer(CountingSink& owner) : sink(owner) {}
    void write(const Record& /*record*/) override {
      if (++sink.count > kGoodChunks && sink.failing == Failing::kWriter) throw std::range_error("writer");
    }
    void flush() override {}
    CountingSink& sink;
  };

  explicit CountingSink(Failing what) : failing(what) {}
  std::unique_ptr<RecordWriter> make_writer() override { return std::make_unique<Writer>(*this); }
  void check() override {
    if (failing == Failing::kDelivery) throw std::range_error("delivery");
  }
  void finish() override { is_finished = true; }

  Failing failing;
  std::atomic<int> count{0};
  bool is_finished = false;
};

struct Unused final : Observer, RowPatcher {
  void reject_record(Place, std::string_view, std::string_view, bool) override { ADD_FAILURE(); }
  void drop_with_bad_record(Place, std::string_view, std::string_view) override { ADD_FAILURE(); }
  void reject_fault(std::string_view, const QueryFault&) override { ADD_FAILURE(); }
  void reject_document(std::string_view, std::string_view, std::string_view, std::size_t, std::size_t) override {
    ADD_FAILURE();
  }
  void note_large_output(std::string_view, std::uint64_t, std::uint64_t) override {}
  void refuse_prune(std::string_view) override { ADD_FAILURE(); }
  void notice(Place, NoticeKind, std::string_view, std::uint64_t) override { ADD_FAILURE(); }
  Likeness compare(std::uint32_t, std::string_view, const Row&) override { return {}; }
  Digest identify(std::uint32_t, std::string_view, const Row&) override { return {}; }
  CompletedRow complete(std::uint32_t, std::uint32_t, PartialRow, const Row&, const Row&, bool) override { return {}; }
};

class EngineFailure : public testing::TestWithParam<Failing> {};

TEST_P(EngineFailure, IsRethrown) {
  const Plan plan{.source_names = {"s"},
                  .tables = {{"t", {0}}},
                  .views = {{"v"}},
                  .operators = {{.title = "the document stage", .inputs = {{}}}},
                  .shard_count = 3};
  std::vector<std::unique_ptr<Source>> sources;
  sources.push_back(std::make_unique<CountingSource>(GetParam()));
  CountingSink sink(GetParam());
  Unused unused;
  MemoryStore store;
  Engine engine(plan, sources, unused, sink, unused, store);
  EXPECT_THROW(std::ignore = engine.run(), std::range_error);
  // What a reader submitted before it failed is still delivered.
  EXPECT_EQ(sink.is_finished, GetParam() == Failing::kReader);
  EXPECT_TRUE(!sink.is_finished || sink.count == kGoodChunks);
}

INSTANTIATE_TEST_SUITE_P(InAnyThread, EngineFailure,
                         testing::Values(Failing::kReader, Failing::kDecoder, Failing::kWriter, Failing::kDelivery));

// No format does this: a moved row comes before the erase that would hand it its old value.
struct StallingSource final : Source {
  void read(Intake& intake) override {
    submit_decoding(intake, [](std::uint32_t /*worker*/, ChunkBuilder& out) {
      out.begin_record(0);
      Handoff& handoff = out.new_handoff();
      out.put(0, Row(std::array<std::string_view, 3>{"k", "{}", ""}, false),
              {.partial = PartialRow::kOmitsFields, .handoff = &handoff});
      out.erase(0, "k", {}, &handoff);
    });
  }
};

TEST(Engine, AStallEndsTheRunAndSaysWhatEachStageWaitsFor) {
  const Plan plan{.source_names = {"s"},
                  .tables = {{"t", {0}, true}},
                  .views = {{"v"}},
                  .operators = {{.title = "the document stage", .inputs = {{}}}},
                  .shard_count = 3};
  std::vector<std::unique_ptr<Source>> sources;
  sources.push_back(std::make_unique<StallingSource>());
  CountingSink sink(Failing::kReader);
  Unused unused;
  MemoryStore store;
  Engine engine(plan, sources, unused, sink, unused, store);
  EXPECT_THAT([&] { std::ignore = engine.run(); },
              testing::ThrowsMessage<std::runtime_error>(testing::AllOf(
                  testing::HasSubstr("the run has stalled"),
                  testing::HasSubstr("table 't' waits in step 1 for a moved row to come from its old key"),
                  testing::HasSubstr("the document stage of topic v waits for"))));
  EXPECT_FALSE(sink.is_finished);
}

}  // namespace
}  // namespace keyfold
