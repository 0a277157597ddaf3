#include "engine/steps/held_segments.h"

#include <ranges>

#include "engine/state/serializer.h"

namespace keyfold {

const Segment* HeldSegments::last_with_records() const {
  for (const Held& held : held_ | std::views::reverse) {
    if (held.segment.end_record > 0) return &held.segment;
  }
  return nullptr;
}

void HeldSegments::push(Segment segment) {
  if (held_.empty()) size_bytes_ = 0;
  size_bytes_ += segment.chunk->size_bytes() + segment.chunk->row_bytes();
  if (size_bytes_ > limit_bytes_ && segment.end_record > 0) {
    for (std::size_t index = held_.size(); index > 1 && !held_[index - 1].place; --index) stow(held_[index - 1]);
  }
  held_.push_back({std::move(segment)});
}

void HeldSegments::stow(Held& held) {
  if (!tape_) tape_ = store_.make_tape();
  ByteBuffer page;
  Serializer(store_, page)(*held.segment.chunk);
  held.place = tape_->append(page.view());
  ++stowed_count_;
}

Segment HeldSegments::take_front() {
  Held held = std::move(held_.front());
  held_.pop_front();
  if (held.place) {
    std::string page;
    tape_->read(*held.place, page);
    Serializer(store_, WireReader(page))(*held.segment.chunk);
    --stowed_count_;
  }
  if (held_.empty()) tape_.reset();
  return std::move(held.segment);
}

void HeldSegments::cut_at(const DecodedChunk& chunk, std::uint32_t record) {
  for (; held_.back().segment.chunk.get() != &chunk; held_.pop_back()) stowed_count_ -= held_.back().place ? 1 : 0;
  held_.back().segment.end_record = record;
}

void HeldSegments::never_report_applied() const {
  for (const Held& held : held_) held.segment.chunk->never_report_applied();
}

}  // namespace keyfold
