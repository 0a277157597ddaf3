#include "engine/stages/row_numbers.h"

namespace keyfold {

void RowNumbers::spill() {
  const std::size_t page_size = 4 * store_.max_inline_members();
  if (free_.size() <= page_size) return;
  for (; free_.size() > page_size; ++page_count_) {
    ByteBuffer page;
    for (std::size_t count = 0; count < page_size; ++count, free_.pop_back()) put_number(page, free_.back());
    store_.put(key_of_page(), page.view());
  }
  free_.shrink_to_fit();
}

void RowNumbers::transfer(Serializer& serializer) {
  if (!serializer.is_reading()) spill();
  serializer(free_, page_count_, last_);
}

void RowNumbers::read_page() {
  --page_count_;
  std::string page;
  if (!store_.get(key_of_page(), page)) throw std::runtime_error("the store lacks a page of row numbers");
  for (WireReader in(page); !in.empty();) free_.push_back(static_cast<std::uint32_t>(in.number()));
  store_.put(key_of_page(), {});
}

std::string RowNumbers::key_of_page() const {
  std::string key = prefix_;
  append_big_endian(key, page_count_);
  return key;
}

}  // namespace keyfold
