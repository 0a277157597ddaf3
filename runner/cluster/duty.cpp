#include "runner/cluster/duty.h"

#include <fmt/core.h>

#include "io/errors.h"
#include "io/kafka/admin.h"
#include "io/log.h"
#include "io/postgres/connection.h"
#include "io/sources/back_off.h"
#include "runner/kafka_names.h"

namespace keyfold {

Duty::Duty(std::string title, bool is_owned, Attempt attempt)
    : title_(std::move(title)),
      is_owned_(is_owned),
      result_(std::async(std::launch::async, [this, attempt = std::move(attempt)] { return keep_trying(attempt); })) {}

Duty::~Duty() {
  abandon();
  if (result_.valid()) result_.wait();
}

void Duty::stop() {
  std::ignore = stop_.make();
  ending_.raise();
}

void Duty::abandon() {
  std::ignore = abandonment_.make();
  stop();
}

void Duty::limit_state(std::size_t state_bytes) {
  const std::lock_guard lock(mutex_);
  if (std::exchange(state_bytes_, state_bytes) != state_bytes && engine_ != nullptr) engine_->limit_state(state_bytes);
}

void Duty::set_engine(Engine* engine) {
  const std::lock_guard lock(mutex_);
  engine_ = engine;
  if (engine != nullptr && state_bytes_ > 0) engine->limit_state(state_bytes_);
}

bool Duty::is_done() const { return result_.wait_for(std::chrono::seconds(0)) == std::future_status::ready; }

bool Duty::await_confirmation(const ClusterContext& cluster, const KafkaAdmin& admin, std::uint32_t slice) {
  for (; !ending_.is_raised(); ending_.sleep(std::chrono::milliseconds(100))) {
    const std::int64_t end = admin.offsets(state_topic_of(cluster.options), static_cast<std::int32_t>(slice)).second;
    if (cluster.member.confirm(slice, end)) return true;
  }
  return false;
}

Duty::Hold::Hold(Duty& duty, KafkaSink& sink, Engine* engine)
    : duty_(duty), on_abandonment_(duty.abandonment_, [&sink] {
        sink.fail(std::make_exception_ptr(Superseded()));
        sink.cancel();
      }) {
  duty.set_engine(engine);
}

Duty::Hold::~Hold() { duty_.set_engine(nullptr); }

// Kafka may refuse one transaction for many reasons that pass. Several in a row are one that does not.
std::optional<FinishedRun> Duty::keep_trying(const Attempt& attempt) {
  constexpr int kMaxRefusals = 5;
  for (int failures = 0, refusals = 0;; ++failures) {
    std::string problem;
    try {
      return attempt(*this);
    } catch (const std::runtime_error& error) {
      if (is_abandoned()) return std::nullopt;
      if (std::exchange(has_progressed_, false)) failures = refusals = 0;
      const auto* of_database = dynamic_cast<const PgError*>(&error);
      const bool is_superseded = dynamic_cast<const Superseded*>(&error) != nullptr;
      const bool may_pass = is_superseded || dynamic_cast<const BrokersAway*>(&error) != nullptr ||
                            (of_database != nullptr && of_database->is_transient()) ||
                            (dynamic_cast<const DeliveryError*>(&error) != nullptr && ++refusals <= kMaxRefusals);
      if (!may_pass) throw;
      problem = error.what();
    }
    // What was not committed is for the next owner to do.
    log(LogLevel::kWarning,
        fmt::format("{}: {}{}", title_, problem, ending_.is_raised() ? "" : "; going on from the last checkpoint"));
    ending_.sleep(back_off(std::chrono::milliseconds(200), failures, std::chrono::seconds(5)));
    if (ending_.is_raised()) return std::nullopt;
  }
}

}  // namespace keyfold
