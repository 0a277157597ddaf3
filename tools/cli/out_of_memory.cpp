#include "tools/cli/out_of_memory.h"

#include <fcntl.h>
#include <fmt/core.h>
#include <unistd.h>

#include <algorithm>
#include <atomic>
#include <cerrno>
#include <csignal>
#include <cstdlib>
#include <new>
#include <system_error>

#include "io/json/json_text.h"

namespace keyfold {
namespace {

struct LastWords {
  std::string message = "error: out of memory\n";
  std::string stats_path;
  std::string report;
  std::terminate_handler usual_terminate = nullptr;
};
LastWords last_words;

void on_abort(int signal) {
  if (errno == ENOMEM) exit_out_of_memory();
  std::signal(signal, SIG_DFL);
  std::raise(signal);
}

void on_terminate() {
  try {
    if (const std::exception_ptr failure = std::current_exception()) std::rethrow_exception(failure);
  } catch (const std::exception& error) {
    if (is_out_of_memory(error)) exit_out_of_memory();
  }
  last_words.usual_terminate();
}

}  // namespace

void prepare_for_out_of_memory(const RunOptions& options) {
  constexpr std::string_view kMessage =
      "out of memory, or of threads. Give a lower --memory, use fewer --workers, or allow the process more";
  last_words.message = options.log_format == LogFormat::kJson ? fmt::format(R"({{"level":"error","message":"{}"}})"
                                                                            "\n",
                                                                            kMessage)
                                                              : fmt::format("error: {}\n", kMessage);
  last_words.stats_path = options.stats_path;
  std::ignore = ::truncate(options.stats_path.c_str(), 0);  // An earlier run's report must not pass for ours.
  last_words.report = fmt::format(R"({{"name":{},"outcome":"failed"}})"
                                  "\n",
                                  json_quoted(options.name));
  last_words.usual_terminate = std::set_terminate(on_terminate);
  std::signal(SIGABRT, on_abort);
}

bool is_out_of_memory(const std::exception& error) {
  if (dynamic_cast<const std::bad_alloc*>(&error) != nullptr) return true;
  const auto* failure = dynamic_cast<const std::system_error*>(&error);
  return failure != nullptr && (failure->code() == std::errc::not_enough_memory ||
                                failure->code() == std::errc::resource_unavailable_try_again);
}

void exit_out_of_memory() {
  static std::atomic_flag is_exiting;
  while (is_exiting.test_and_set()) ::pause();
  std::ignore = ::write(STDERR_FILENO, last_words.message.data(), last_words.message.size());
  const int stats = ::open(last_words.stats_path.c_str(), O_WRONLY | O_CREAT | O_CLOEXEC, 0666);
  if (stats >= 0 && ::lseek(stats, 0, SEEK_END) == 0)
    std::ignore = ::write(stats, last_words.report.data(), last_words.report.size());
  ::_exit(1);
}

}  // namespace keyfold

// mimalloc's own operators abort rather than throw. It still supplies malloc, and the operators that free. Inlined,
// these would look to GCC like malloc paired with delete.
#if !defined(KEYFOLD_ADDRESS_SANITIZER) && !defined(KEYFOLD_THREAD_SANITIZER)
[[gnu::noinline]] void* operator new(std::size_t size) {
  if (void* block = std::malloc(size)) return block;
  throw std::bad_alloc();
}
[[gnu::noinline]] void* operator new(std::size_t size, std::align_val_t alignment) {
  void* block = nullptr;
  if (::posix_memalign(&block, std::max(static_cast<std::size_t>(alignment), sizeof block), size) == 0) return block;
  throw std::bad_alloc();
}
[[gnu::noinline]] void* operator new[](std::size_t size) { return operator new(size); }
[[gnu::noinline]] void* operator new[](std::size_t size, std::align_val_t alignment) {
  return operator new(size, alignment);
}
#endif
