#include "engine/steps/credits.h"

namespace keyfold {

// A reader that ran out sleeps until half are back: on busy cores, every wake-up displaces a worker.
void ReturnCredit::operator()(Credits* credits) const {
  const std::lock_guard lock(credits->mutex_);
  if (--credits->in_use_ == credits->count_ / 2) credits->returned_.notify_all();
}

Credit Credits::acquire() {
  std::unique_lock lock(mutex_);
  returned_.wait(lock, [this] { return is_closed_ || in_use_ < count_; });
  if (is_closed_) return nullptr;
  ++in_use_;
  return Credit(this);
}

void Credits::close() {
  const std::lock_guard lock(mutex_);
  is_closed_ = true;
  returned_.notify_all();
}

std::size_t Credits::in_use() const {
  const std::lock_guard lock(mutex_);
  return in_use_;
}

}  // namespace keyfold
