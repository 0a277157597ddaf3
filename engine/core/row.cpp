#include "engine/core/row.h"

#include <cstring>
#include <limits>
#include <new>
#include <stdexcept>

#include "engine/core/block_cache.h"
#include "engine/core/copy_bytes.h"

namespace keyfold {

Row::Row(std::span<const std::string_view> parts, bool key_is_json) {
  std::size_t size = 0;
  for (const std::string_view part : parts) size += part.size();
  char* const first = allocate(parts.size(), size, key_is_json);
  char* next = first;
  for (std::size_t index = 0; index < parts.size(); ++index) {
    next = copy_bytes(next, parts[index]);
    set_end(index, static_cast<std::size_t>(next - first));
  }
}

Row::Row(const Key& key, std::string_view head, std::string_view tail, std::span<const std::size_t> ends_in_tail) {
  const std::size_t tail_begin = key.bytes.size() + head.size();
  char* const first = allocate(1 + ends_in_tail.size(), tail_begin + tail.size(), key.is_json);
  copy_bytes(copy_bytes(copy_bytes(first, key.bytes), head), tail);
  set_end(kKeyPart, key.bytes.size());
  std::size_t part = kValuePart;
  for (const std::size_t end : ends_in_tail) set_end(part++, tail_begin + end);
}

Row Row::of_array(std::span<const std::string_view> elements) {
  std::size_t size = elements.size() + 1;
  for (const std::string_view element : elements) size += element.size();
  Row row;
  char* const first = row.allocate(2, size, false);
  char* next = first;
  for (const std::string_view element : elements) {
    *next++ = ',';
    next = copy_bytes(next, element);
  }
  *first = '[';
  *next = ']';
  row.set_end(kKeyPart, 0);
  row.set_end(kValuePart, size);
  return row;
}

Row Row::of_image(std::string_view image) {
  Row row;
  if (image.empty()) return row;
  row.header_ = new (allocate_block(kImageOffset + image.size())) Header{{1}, 0, false, 0};
  image.copy(reinterpret_cast<char*>(row.header_) + kImageOffset, image.size());
  return row;
}

char* Row::allocate(std::size_t part_count, std::size_t size, bool key_is_json) {
  if (size > std::numeric_limits<std::uint32_t>::max()) throw std::length_error("a document has grown past 4 GiB");
  const std::uint8_t end_bytes = size <= std::numeric_limits<std::uint8_t>::max() ? 1 : 4;
  void* memory = allocate_block(sizeof(Header) + (part_count * end_bytes) + size);
  header_ = new (memory) Header{{1}, static_cast<PartIndex>(part_count), key_is_json, end_bytes};
  return reinterpret_cast<char*>(header_ + 1) + (part_count * end_bytes);
}

void Row::set_end(std::size_t part, std::size_t end) {
  if (header_->end_bytes == 1) {
    reinterpret_cast<std::uint8_t*>(header_ + 1)[part] = static_cast<std::uint8_t>(end);
  } else {
    reinterpret_cast<std::uint32_t*>(header_ + 1)[part] = static_cast<std::uint32_t>(end);
  }
}

bool Row::has_same_parts(const Row& other) const {
  return header_ != nullptr && other.header_ != nullptr && body() == other.body();
}

void Row::release() {
  // The last holder can skip the locked decrement: nobody else can reach the count.
  if (header_->references.load(std::memory_order_acquire) == 1 ||
      header_->references.fetch_sub(1, std::memory_order_acq_rel) == 1) {
    free_block(header_, size_bytes());
  }
}

}  // namespace keyfold
