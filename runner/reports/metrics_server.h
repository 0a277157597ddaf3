// While it lives, serves /metrics for Prometheus, /health, and a cluster's /ready. Figures are read only when scraped.
#pragma once

#include <atomic>
#include <deque>
#include <map>
#include <memory>
#include <mutex>
#include <span>
#include <string>

#include "engine/engine.h"
#include "io/sources/source_context.h"

namespace prometheus {
class Collectable;
class Exposer;
}  // namespace prometheus

namespace keyfold {

class Destination;
class ReadyRoute;

struct MetricsSources {
  const Plan& plan;
  const Engine& engine;
  const std::deque<ReadProgress>& progress;
  const Destination& destination;
};

// What one slice of a cluster is to this instance.
struct SliceGauges {
  enum class Role : std::uint8_t { kNone, kStandby, kOwner };

  std::atomic<Role> role{Role::kNone};
  std::atomic<bool> is_warm{false};
  std::atomic<bool> is_finished{false};
  std::atomic<std::uint64_t> standby_lag_records{0};
  std::atomic<std::uint64_t> takeover_count{0};
};

class MetricsServer {
 public:
  // While it lives, a run's figures are served. The server may be null.
  class Entry {
   public:
    Entry(MetricsServer* server, const MetricsSources& run);
    Entry(const Entry&) = delete;
    Entry& operator=(const Entry&) = delete;
    ~Entry();

   private:
    MetricsServer* server_;
    std::uint32_t slice_;
  };

  // `slices` are a cluster's, and must outlive it.
  explicit MetricsServer(const std::string& address, std::span<const SliceGauges> slices = {});
  ~MetricsServer();

  [[nodiscard]] bool is_ready() const;

 private:
  class Route;

  const std::span<const SliceGauges> slices_;
  mutable std::mutex mutex_;
  std::map<std::uint32_t, MetricsSources> runs_;  // By slice.
  std::shared_ptr<prometheus::Collectable> metrics_;
  std::shared_ptr<prometheus::Collectable> health_;
  std::unique_ptr<ReadyRoute> ready_;
  std::unique_ptr<prometheus::Exposer> exposer_;
};

}  // namespace keyfold
