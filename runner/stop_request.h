// Carries a request to stop, from any thread, to whichever engine is running.
#pragma once

#include <atomic>
#include <functional>
#include <mutex>
#include <utility>

namespace keyfold {

class StopRequest {
 public:
  // While it lives, a request calls `stop`; so does one that came before.
  class Scope {
   public:
    Scope(StopRequest& request, std::function<void()> stop) : request_(request) { request_.set(std::move(stop)); }
    Scope(const Scope&) = delete;
    Scope& operator=(const Scope&) = delete;
    ~Scope() {
      request_.set([] {});
    }

   private:
    StopRequest& request_;
  };

  // False before the first Scope, when there is nothing to drain.
  [[nodiscard]] bool make() {
    const std::lock_guard lock(mutex_);
    is_made_ = true;
    if (stop_) stop_();
    return static_cast<bool>(stop_);
  }

  [[nodiscard]] bool is_made() const { return is_made_; }
  // As before the first Scope.
  void note_nothing_to_drain() { set(nullptr); }

 private:
  void set(std::function<void()> stop) {
    const std::lock_guard lock(mutex_);
    stop_ = std::move(stop);
    if (is_made_ && stop_) stop_();
  }

  std::atomic<bool> is_made_{false};
  std::mutex mutex_;
  std::function<void()> stop_;
};

}  // namespace keyfold
