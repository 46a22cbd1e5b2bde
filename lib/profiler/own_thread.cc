#include "lib/profiler/own_thread.h"

#include <pthread.h>

#include "lib/base/checkers.h"
#include "lib/base/cpu.h"
#include "lib/base/log.h"
#include "lib/process/signal_mask.h"
#include "lib/profiler/lifecycle.h"

namespace tally {
namespace {

constexpr const char* kThreadName = "tallyprof";

// glibc points into the middle of this block, which Valgrind would report as possibly lost.
void PointAtTlsTableOf(pthread_t thread) {
  [[gnu::used]] static constinit const char* volatile starts[4] = {};
  static constinit size_t count = 0;
  constexpr size_t kEntryBytes = 2 * sizeof(void*);
  const uintptr_t slot = thread + (cpu::ThreadPointer() + cpu::kTlsTableOffset - pthread_self());
  starts[count++ % std::size(starts)] = *reinterpret_cast<const char* const*>(slot) - kEntryBytes;
}

// A sanitizer must not know of the thread: ThreadSanitizer would forbid threads after a fork.
int Create(pthread_t& thread, void* (*run)(void*), void* argument) {
  static constinit decltype(pthread_create)* create = nullptr;
  if (create == nullptr) {
    create = reinterpret_cast<decltype(create)>(FindBehindInterceptor("pthread_create"));
  }
  const valgrind::NewStackHidden hidden;
  const int error = (create != nullptr ? create : pthread_create)(&thread, nullptr, run, argument);
  if (error == 0 && valgrind::IsRunning()) PointAtTlsTableOf(thread);
  return error;
}

// All but glibc's own: another thread's setuid waits for every thread to take one of those.
void BlockSignals() {
  sigset_t all;
  sigfillset(&all);
  signal_mask::SetInKernel(all);
}

void* Run(void* work) {
  BlockSignals();
  pthread_setname_np(pthread_self(), kThreadName);
  {
    const ThreadListGuard guard;
    if (Thread* self = Thread::Attach(guard)) self->is_ours = true;
    TheRecording().PauseThread(guard);
  }
  reinterpret_cast<void (*)()>(work)();
  return nullptr;
}

}  // namespace

std::optional<pthread_t> StartOwnThread(void (*work)()) {
  const SignalBits mask = KernelMask();
  BlockSignals();  // The thread inherits this.
  pthread_t thread;
  const int error = Create(thread, Run, reinterpret_cast<void*>(work));
  if (error != 0)
    LogLine() << "tallyprof: cannot start the profiler's thread: " << ErrorText(error);
  ChangeKernelMask(SIG_SETMASK, mask);
  return error == 0 ? std::optional(thread) : std::nullopt;
}

// The link goes with the main thread, and reading it takes no descriptor that the program might be
// about to ask for.
bool HaveProgramThreadsEnded() {
  char unused;
  if (readlink("/proc/self/exe", &unused, 1) >= 0) return false;
  bool any_left = false;
  const bool listed = ForEachTask([&](pid_t tid) {
    any_left = any_left || (tid != getpid() && ReadThreadName(tid).view() != kThreadName);
  });
  return listed && !any_left;
}

}  // namespace tally
