#include "lib/profiler/own_thread.h"

#include <pthread.h>

#include "lib/base/log.h"
#include "lib/profiler/signal_mask.h"
#include "lib/sampler/sampler.h"

namespace tally {
namespace {

constexpr const char* kThreadName = "tallyprof";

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
    const StateGuard guard;
    if (Thread* self = Thread::Attach(guard)) self->unsampled = true;
    sampler::PauseThisThread(guard);
  }
  reinterpret_cast<void (*)()>(work)();
  return nullptr;
}

}  // namespace

void StartOwnThread(void (*work)()) {
  const SignalBits mask = KernelMask();
  BlockSignals();  // The thread inherits this.
  pthread_attr_t attributes;
  pthread_attr_init(&attributes);
  pthread_attr_setdetachstate(&attributes, PTHREAD_CREATE_DETACHED);
  pthread_t thread;
  if (const int error = pthread_create(&thread, &attributes, Run, reinterpret_cast<void*>(work))) {
    LogLine() << "tallyprof: cannot start the profiler's thread: " << ErrorText(error);
  }
  pthread_attr_destroy(&attributes);
  ChangeKernelMask(SIG_SETMASK, mask);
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
