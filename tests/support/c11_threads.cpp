// Linked into ThreadSanitizer builds only. librdkafka uses C11 threads, which the sanitizer does not
// intercept and crashes on. These stand in for them with the POSIX calls that it knows.
#include <pthread.h>
#include <threads.h>

#include <cerrno>
#include <cstdint>

namespace {

int status_of(int error) {
  if (error == 0) return thrd_success;
  if (error == ETIMEDOUT) return thrd_timedout;
  return error == EBUSY ? thrd_busy : thrd_error;
}

pthread_mutex_t* as_posix(mtx_t* mutex) { return reinterpret_cast<pthread_mutex_t*>(mutex); }
pthread_cond_t* as_posix(cnd_t* condition) { return reinterpret_cast<pthread_cond_t*>(condition); }

struct ThreadStart {
  thrd_start_t function;
  void* argument;
};

void* run_thread(void* boxed) {
  const ThreadStart start = *static_cast<ThreadStart*>(boxed);
  delete static_cast<ThreadStart*>(boxed);
  return reinterpret_cast<void*>(std::intptr_t{start.function(start.argument)});  // NOLINT(performance-no-int-to-ptr)
}

}  // namespace

// NOLINTBEGIN(readability-identifier-naming,readability-inconsistent-declaration-parameter-name): not our names
#pragma GCC visibility push(default)
extern "C" {

// These libraries' own atomics are not instrumented, so their own memory accesses cannot be judged. RocksDB also makes
// some through our copies of the standard templates.
const char* __tsan_default_suppressions() {
  return "called_from_lib:librdkafka.so\ncalled_from_lib:librocksdb.so\nrace:librocksdb.so\n";
}

int thrd_create(thrd_t* thread, thrd_start_t function, void* argument) {
  return status_of(pthread_create(thread, nullptr, run_thread, new ThreadStart{function, argument}));
}

int thrd_join(thrd_t thread, int* result) {
  void* returned = nullptr;
  const int error = pthread_join(thread, &returned);
  if (result != nullptr) *result = static_cast<int>(reinterpret_cast<std::intptr_t>(returned));
  return status_of(error);
}

int thrd_detach(thrd_t thread) { return status_of(pthread_detach(thread)); }

int mtx_lock(mtx_t* mutex) { return status_of(pthread_mutex_lock(as_posix(mutex))); }
int mtx_trylock(mtx_t* mutex) { return status_of(pthread_mutex_trylock(as_posix(mutex))); }
int mtx_unlock(mtx_t* mutex) { return status_of(pthread_mutex_unlock(as_posix(mutex))); }
void mtx_destroy(mtx_t* mutex) { pthread_mutex_destroy(as_posix(mutex)); }

int cnd_wait(cnd_t* condition, mtx_t* mutex) {
  return status_of(pthread_cond_wait(as_posix(condition), as_posix(mutex)));
}
int cnd_timedwait(cnd_t* condition, mtx_t* mutex, const timespec* deadline) {
  return status_of(pthread_cond_timedwait(as_posix(condition), as_posix(mutex), deadline));
}
}
#pragma GCC visibility pop
// NOLINTEND(readability-identifier-naming,readability-inconsistent-declaration-parameter-name)
