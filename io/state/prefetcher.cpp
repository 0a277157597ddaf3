#include "io/state/prefetcher.h"

#include <pthread.h>

#include <algorithm>

#include "engine/core/stopwatch.h"

namespace keyfold {

Prefetcher::Prefetcher(std::function<void(const std::string&)> read) : read_(std::move(read)) {}

Prefetcher::~Prefetcher() {
  const std::lock_guard lock(mutex_);
  is_stopped_ = true;
  asked_.notify_all();
}

void Prefetcher::ask(std::string_view key) {
  constexpr unsigned kSampleEvery = 64;
  constexpr std::size_t kMaxThreads = 16;
  constexpr std::size_t kMaxWaiting = 512;
  thread_local unsigned count = 0;
  if (slowness_.load(std::memory_order_relaxed) <= 0 && ++count % kSampleEvery != 0) return;
  const std::lock_guard lock(mutex_);
  if (keys_.size() == kMaxWaiting) keys_.pop_front();  // Its worker has read it by now.
  keys_.emplace_back(key);
  if (threads_.size() < std::min(keys_.size(), kMaxThreads)) threads_.emplace_back([this] { serve(); });
  asked_.notify_one();
}

void Prefetcher::serve() {
  constexpr std::chrono::microseconds kSlowRead{80};
  constexpr int kSlowWeight = 8;
  ::pthread_setname_np(::pthread_self(), "prefetch");
  std::unique_lock lock(mutex_);
  while (true) {
    asked_.wait(lock, [this] { return is_stopped_ || !keys_.empty(); });
    if (is_stopped_) return;
    const std::string key = std::move(keys_.front());
    keys_.pop_front();
    lock.unlock();
    const Stopwatch watch;
    read_(key);
    const bool was_slow = watch.elapsed() > kSlowRead;
    lock.lock();
    slowness_ = std::clamp(slowness_ + (was_slow ? kSlowWeight : -1), -4 * kSlowWeight, 32 * kSlowWeight);
  }
}

}  // namespace keyfold
