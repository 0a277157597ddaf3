#include "runner/reports/progress_bar.h"

#include <fmt/core.h>
#include <sys/ioctl.h>
#include <unistd.h>

#include <algorithm>

#include "io/log.h"
#include "runner/reports/readable.h"

namespace keyfold {
namespace {

constexpr std::chrono::milliseconds kInterval{250};

std::size_t terminal_width() {
  winsize size{};
  return ::ioctl(STDERR_FILENO, TIOCGWINSZ, &size) == 0 && size.ws_col > 0 ? size.ws_col : 80;
}

}  // namespace

ProgressBar::ProgressBar(const Stats& stats, const std::deque<ReadProgress>& progress)
    : stats_(stats), progress_(progress), thread_([this] { show(); }) {}

ProgressBar::~ProgressBar() {
  done_.raise();
  thread_.join();
  set_status_line({});
}

void ProgressBar::show() {
  std::uint64_t last_records = 0;
  double last_seconds = 0;
  double rate = 0;
  for (done_.sleep(kInterval); !done_.is_raised(); done_.sleep(kInterval)) {
    const std::uint64_t records = stats_.total(&SourceStats::records);
    const double seconds = watch_.elapsed_seconds();
    const double latest_rate = static_cast<double>(records - last_records) / (seconds - last_seconds);
    rate = last_seconds == 0 ? latest_rate : (0.7 * rate) + (0.3 * latest_rate);
    last_records = records;
    last_seconds = seconds;
    set_status_line(line(rate).substr(0, terminal_width() - 1));
  }
}

std::string ProgressBar::line(double records_per_second) const {
  constexpr std::size_t kBarWidth = 20;
  std::string figures = fmt::format("{}, {}/s", readable_count(stats_.total(&SourceStats::records), "record"),
                                    readable_count(static_cast<std::uint64_t>(records_per_second)));
  double done_bytes = 0;
  double total_bytes = 0;
  for (const ReadProgress& source : progress_) {
    if (!source.is_total_known) return figures;
    done_bytes += static_cast<double>(source.done_bytes);
    total_bytes += static_cast<double>(source.total_bytes);
  }
  if (done_bytes == 0 || total_bytes == 0) return figures;
  const double share = std::min(done_bytes / total_bytes, 1.0);
  return fmt::format("[{:<{}}] {:3.0f}%  {}, {} left", std::string(static_cast<std::size_t>(share * kBarWidth), '#'),
                     kBarWidth, share * 100, figures, readable_seconds(watch_.elapsed_seconds() * (1 - share) / share));
}

}  // namespace keyfold
