// While it lives, serves /metrics for Prometheus, and /health. Figures are read only when scraped.
#pragma once

#include <deque>
#include <memory>
#include <string>

#include "engine/engine.h"
#include "io/sources/source_context.h"

namespace prometheus {
class Collectable;
class Exposer;
}  // namespace prometheus

namespace keyfold {

class Destination;

struct MetricsSources {
  const Plan& plan;
  const Engine& engine;
  const std::deque<ReadProgress>& progress;
  const Destination& destination;
};

class MetricsServer {
 public:
  MetricsServer(const std::string& address, const MetricsSources& sources);
  ~MetricsServer();

 private:
  std::shared_ptr<prometheus::Collectable> metrics_;
  std::shared_ptr<prometheus::Collectable> health_;
  std::unique_ptr<prometheus::Exposer> exposer_;
};

}  // namespace keyfold
