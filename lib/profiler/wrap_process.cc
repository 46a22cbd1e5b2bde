// New threads and processes, unloaded libraries, locked memory, and the exit that runs no handlers.
#include <pthread.h>
#include <sys/mman.h>
#include <threads.h>

#include <cstdlib>
#include <tuple>

#include "lib/base/endings.h"
#include "lib/base/fork.h"
#include "lib/base/next_symbol.h"
#include "lib/base/sparse_pages.h"
#include "lib/base/threads.h"
#include "lib/calls/thread_calls.h"
#include "lib/process/signal_mask.h"
#include "lib/profiler/lifecycle.h"
#include "lib/profiler/wrappers.h"
#include "lib/sampler/signal_stack.h"
#include "lib/unwind/blocked_stack.h"

extern "C" pid_t __fork();

// Only in the static C library.
extern "C" {
[[gnu::weak]] int __pthread_create_2_1(pthread_t*, const pthread_attr_t*, void* (*)(void*), void*);
[[gnu::weak]] int __dlclose(void*);
}

namespace tally {
namespace {

using ThreadFunction = void* (*)(void*);

constinit NextSymbol<decltype(__pthread_create_2_1)> next_pthread_create("pthread_create",
                                                                         __pthread_create_2_1);
constinit NextSymbol<decltype(__dlclose)> next_dlclose("dlclose", __dlclose);
constinit NextSymbol<pid_t()> next_fork("fork", __fork);
constinit NextSymbol<void(int)> next_exit("_exit", KernelExit);

// What a new thread is to run. Pooled, since the program may count its calls of malloc.
struct Launch {
  ThreadFunction function;
  void* argument;
  signal_mask::Hidden hidden_signals;
  size_t stack_bytes;
  Launch* next_free;
};

constinit Launch* free_launches = nullptr;

size_t StackBytesOf(const pthread_attr_t* attributes) {
  pthread_attr_t defaults;
  pthread_attr_init(&defaults);
  size_t bytes = 0;
  pthread_attr_getstacksize(attributes != nullptr ? attributes : &defaults, &bytes);
  return bytes;
}

Launch* NewLaunch(ThreadFunction function, void* argument, const pthread_attr_t* attributes) {
  const KeepErrno keep_errno;
  const bool inherits_mask = attributes == nullptr || !HasOwnSignalMask(*attributes);
  const Launch wanted = {function, argument, inherits_mask ? signal_mask::HiddenSignals() : 0,
                         StackBytesOf(attributes), nullptr};
  const ThreadListGuard guard;
  Launch* launch = free_launches;
  if (launch == nullptr) return NewForever<Launch>(wanted);
  free_launches = launch->next_free;
  *launch = wanted;
  return launch;
}

[[gnu::noinline]] void Free(Launch* launch) {
  const ThreadListGuard guard;
  launch->argument = nullptr;  // A stale pointer would hide a leak.
  launch->next_free = std::exchange(free_launches, launch);
}

// Ends in a tail call, so that it is in no stack.
void* RunThread(void* untyped_launch) {
  auto* launch = static_cast<Launch*>(untyped_launch);
  const auto function = launch->function;
  void* const argument = launch->argument;
  SignalStack::NoteThreadStack(launch->stack_bytes);
  lifecycle::OnThreadStart(launch->hidden_signals);
  Free(launch);
  return function(argument);
}

[[noreturn]] void Exit(int status) {
  Announce(Ending::kBareExit);
  next_exit.get()(status);
  __builtin_unreachable();
}

}  // namespace

void PrepareProcessWrappers() {
  next_pthread_create.get();
  next_fork.get();
  next_exit.get();
  at_quick_exit([] { Announce(Ending::kBareExit); });
}

}  // namespace tally

using namespace tally;

TALLY_WRAPPER int pthread_create(pthread_t* thread, const pthread_attr_t* attributes,
                                 void* (*function)(void*), void* argument) noexcept {
  Launch* launch = NewLaunch(function, argument, attributes);
  if (launch == nullptr) return next_pthread_create.get()(thread, attributes, function, argument);
  const int error = next_pthread_create.get()(thread, attributes, RunThread, launch);
  if (error != 0) Free(launch);
  return error;
}

static int OwnPthreadCreate(pthread_t*, const pthread_attr_t*, void* (*)(void*), void*) noexcept
    __attribute__((alias("pthread_create"), nonnull(1, 3)));

bool tally::IsPthreadCreateOurs() {
  auto* volatile linked = pthread_create;  // The compiler would take the two for equal.
  return linked == OwnPthreadCreate;
}

// glibc's would not come through our pthread_create. thrd_join takes the result from the low half.
TALLY_WRAPPER int thrd_create(thrd_t* thread, thrd_start_t function, void* argument) {
  const auto as_posix = reinterpret_cast<ThreadFunction>(reinterpret_cast<void*>(function));
  const int error = pthread_create(thread, nullptr, as_posix, argument);
  return error == 0 ? thrd_success : error == ENOMEM ? thrd_nomem : thrd_error;
}

// dlopen has no such wrapper, since the loader would search the wrapper's paths and not the
// caller's.
TALLY_WRAPPER int dlclose(void* library) noexcept {
  const auto close = next_dlclose.get();
  const UnloadingScope scope;
  ThreadCalls::BeginUnloading();
  const int result = close(library);
  ThreadCalls::EndUnloading();
  return result;
}

TALLY_WRAPPER int mlockall(int flags) noexcept { return LockAllButSparsePages(flags); }

TALLY_WRAPPER pid_t fork() noexcept {
  const ForkScope scope;
  return next_fork.get()();
}

// glibc's would end the parent without coming through our _exit.
TALLY_WRAPPER int daemon(int keeps_folder, int keeps_streams) noexcept {
  const pid_t child = fork();
  if (child > 0) Exit(0);
  if (child < 0 || setsid() < 0) return -1;
  if (keeps_folder == 0) std::ignore = chdir("/");
  if (keeps_streams != 0) return 0;
  const int nowhere = open("/dev/null", O_RDWR);
  if (nowhere < 0) return -1;
  for (const int stream : {STDIN_FILENO, STDOUT_FILENO, STDERR_FILENO}) dup2(nowhere, stream);
  if (nowhere > STDERR_FILENO) close(nowhere);
  return 0;
}

TALLY_WRAPPER void _exit(int status) { Exit(status); }
TALLY_WRAPPER void _Exit(int status) noexcept { Exit(status); }
