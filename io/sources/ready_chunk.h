// Chunks that need no class of their own. They are refused only when the run is stopping, which the reader sees.
#pragma once

#include <functional>
#include <memory>
#include <string>

#include "engine/source.h"
#include "engine/steps/chunk_builder.h"

namespace keyfold {

using Decoding = std::function<void(std::uint32_t worker, ChunkBuilder& out)>;

void submit_decoding(Intake& intake, Decoding decoding);
// Reports that the rest of an input is lost.
void submit_damage(Intake& intake, std::shared_ptr<Input> input, std::string cause, std::string_view rest);

// A chunk of no records, which only moves its source's position.
void submit_mark(Intake& intake, std::function<void()> on_applied);

}  // namespace keyfold
