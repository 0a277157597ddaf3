// A slice or a relay on one instance: a thread that tries it until it ends, is stopped, or is another's. Thread-safe.
#pragma once

#include <atomic>
#include <functional>
#include <future>
#include <optional>

#include "engine/core/stop_signal.h"
#include "io/kafka/group_member.h"
#include "io/kafka/kafka_sink.h"
#include "runner/cluster/charter.h"
#include "runner/reports/metrics_server.h"
#include "runner/run.h"

namespace keyfold {

// What an instance's duties share.
struct ClusterContext {
  const Pipeline& pipeline;
  const RunOptions& options;
  const ClusterPlan& plan;
  GroupMember& member;
  MetricsServer* metrics;
  Teardown teardown;
  std::atomic<std::size_t> held_count{1};  // The slices that share the memory.
};

// Another instance has taken over since the attempt did, so what went wrong is no longer ours.
struct Superseded : std::runtime_error {
  Superseded() : std::runtime_error("another instance has taken over") {}
};

class Duty {
 public:
  // Nothing if it was stopped before it had anything to report.
  using Attempt = std::function<std::optional<FinishedRun>(Duty&)>;

  Duty(std::string title, bool is_owned, Attempt attempt);
  ~Duty();

  // These are for the instance.
  void promote() { is_owned_ = true; }
  // It commits what it has first.
  void stop();
  // It is another's, and commits nothing more.
  void abandon();
  void limit_state(std::size_t state_bytes);
  [[nodiscard]] bool is_done() const;
  // Once, when it is done. Rethrows its failure.
  [[nodiscard]] std::optional<FinishedRun> result() { return result_.get(); }

  // These are for an attempt.
  [[nodiscard]] const std::string& title() const { return title_; }
  [[nodiscard]] bool is_owned() const { return is_owned_; }
  [[nodiscard]] bool is_abandoned() const { return abandonment_.is_made(); }
  [[nodiscard]] const StopSignal& ending() const { return ending_; }
  [[nodiscard]] StopRequest& stop_request() { return stop_; }
  // So the next failure is not one of a row.
  void note_progress() { has_progressed_ = true; }
  // False if it is ending first. An instance that was cut off must not fence its successor.
  [[nodiscard]] bool await_confirmation(const ClusterContext& cluster, const KafkaAdmin& admin, std::uint32_t slice);

  // While it lives, the instance can reach an attempt's producer, and its engine if it has one.
  class Hold {
   public:
    Hold(Duty& duty, KafkaSink& sink, Engine* engine);
    Hold(const Hold&) = delete;
    Hold& operator=(const Hold&) = delete;
    ~Hold();

   private:
    Duty& duty_;
    StopRequest::Scope on_abandonment_;
  };

 private:
  [[nodiscard]] std::optional<FinishedRun> keep_trying(const Attempt& attempt);
  void set_engine(Engine* engine);

  const std::string title_;
  std::atomic<bool> is_owned_;
  bool has_progressed_ = false;
  StopRequest stop_;
  StopRequest abandonment_;
  StopSignal ending_;
  std::mutex mutex_;
  Engine* engine_ = nullptr;
  std::size_t state_bytes_ = 0;  // 0 for the plan's.
  std::future<std::optional<FinishedRun>> result_;
};

}  // namespace keyfold
