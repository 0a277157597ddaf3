#include "io/sources/ready_chunk.h"

namespace keyfold {
namespace {

struct ReadyChunk final : Chunk {
  explicit ReadyChunk(Decoding how) : decoding(std::move(how)) {}
  void decode(std::uint32_t worker, ChunkBuilder& out) override { decoding(worker, out); }

  Decoding decoding;
};

}  // namespace

void submit_decoding(Intake& intake, Decoding decoding) {
  std::ignore = intake.submit(std::make_unique<ReadyChunk>(std::move(decoding)));
}

void submit_damage(Intake& intake, std::shared_ptr<Input> input, std::string cause, std::string_view rest) {
  submit_decoding(intake, [input = std::move(input), cause = std::move(cause), text = std::string(rest)](
                              std::uint32_t, ChunkBuilder& out) {
    out.set_input(input);
    out.begin_record(0);
    out.link_record(Link::kBreak);
    out.reject_record(0, cause, text);
  });
}

void submit_mark(Intake& intake, std::function<void()> on_applied) {
  submit_decoding(intake, [on_applied = std::move(on_applied)](std::uint32_t, ChunkBuilder& out) {
    out.set_on_applied([on_applied](const DecodedChunk&, std::uint32_t) { on_applied(); });
  });
}

}  // namespace keyfold
