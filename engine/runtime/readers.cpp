#include "engine/runtime/readers.h"

#include <pthread.h>

#include <ctime>
#include <vector>

namespace keyfold {

namespace {

std::uint64_t thread_cpu_ns() {
  timespec time{};
  ::clock_gettime(CLOCK_THREAD_CPUTIME_ID, &time);
  return static_cast<std::uint64_t>((time.tv_sec * 1'000'000'000) + time.tv_nsec);
}

}  // namespace

class Readers::SourceIntake final : public Intake {
 public:
  SourceIntake(Readers& readers, std::uint32_t source)
      : readers_(readers), source_(source), stats_(readers.stats_.sources[source]) {}
  SourceIntake(const SourceIntake&) = delete;
  SourceIntake& operator=(const SourceIntake&) = delete;
  ~SourceIntake() override {
    stats_.busy_ns.set(thread_cpu_ns() - start_cpu_ns_);
    const std::uint64_t total_ns = since_start_.elapsed_ns();
    stats_.input_wait_ns.set(total_ns - std::min(total_ns, stats_.busy_ns.get() + stats_.credit_wait_ns.get()));
  }

  bool submit(std::unique_ptr<Chunk> chunk) override {
    if (Tracer* tracer = readers_.stats_.tracer) tracer->add_span("read", since_submit_);
    const Stopwatch watch;
    Credit credit = readers_.credits_.acquire();
    readers_.stats_.charge(stats_.credit_wait_ns, "wait for a credit", watch);
    since_submit_ = {};
    if (!credit) return false;
    stats_.chunks.add();
    const bool is_live = readers_.sources_[source_]->is_live();
    readers_.workers_.submit(
        {readers_.next_number_++, InputEvent::Kind::kChunk, source_, nullptr, std::move(credit), 0, is_live},
        std::move(chunk));
    return true;
  }
  // After a stop, a chunk may have been refused, so the source is not as far as it thinks.
  void report_caught_up() override {
    if (readers_.is_stopped() || std::exchange(is_caught_up_, true)) return;
    if (--readers_.sources_behind_ == 0) readers_.mark(InputEvent::Kind::kCaughtUp);
  }
  void request_checkpoint() override { readers_.mark(InputEvent::Kind::kCheckpoint); }
  void begin_loading(std::uint32_t table) override { readers_.mark(InputEvent::Kind::kBeginLoading, source_, table); }
  void end_loading(std::uint32_t table) override {
    if (!readers_.is_stopped()) readers_.mark(InputEvent::Kind::kEndLoading, source_, table);
  }
  std::unique_ptr<Tape> make_tape() override { return readers_.store_.make_tape(); }

  [[nodiscard]] const StopSignal& stop_signal() const override { return readers_.stop_; }

 private:
  Readers& readers_;
  std::uint32_t source_;
  SourceStats& stats_;
  Stopwatch since_start_;
  Stopwatch since_submit_;
  std::uint64_t start_cpu_ns_ = thread_cpu_ns();
  bool is_caught_up_ = false;
};

void Readers::start(std::function<void(std::exception_ptr)> on_failure) {
  on_failure_ = std::move(on_failure);
  thread_ = std::thread([this] { read_all(); });
}

void Readers::stop() {
  stop_.raise();
  credits_.close();
}

void Readers::mark(InputEvent::Kind kind, std::uint32_t source, std::uint32_t table) {
  workers_.submit({next_number_++, kind, source, nullptr, nullptr, table}, nullptr);
}

void Readers::read_all() {
  ::pthread_setname_np(::pthread_self(), "reader");
  for (std::uint32_t source = 0; source < sources_.size(); ++source) {
    if (!sources_[source]->is_live()) read(source);
  }
  {
    std::vector<std::jthread> live_readers;
    for (std::uint32_t source = 0; source < sources_.size(); ++source) {
      if (sources_[source]->is_live()) live_readers.emplace_back([this, source] { read(source); });
    }
  }
  mark(InputEvent::Kind::kEndOfRun);
}

void Readers::read(std::uint32_t source) {
  try {
    SourceIntake intake(*this, source);
    if (!is_stopped()) sources_[source]->read(intake);
    // A source that was interrupted may be in mid-transaction, which must stay unapplied.
    if (is_stopped()) return;
    mark(InputEvent::Kind::kEndOfSource, source);
    intake.report_caught_up();
  } catch (...) {
    on_failure_(std::current_exception());
    stop();
  }
}

}  // namespace keyfold
