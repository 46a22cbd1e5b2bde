#include "lib/leak/lifecycle.h"

#include <gperftools/heap-checker.h>

#include <cstdio>
#include <cstdlib>
#include <utility>

#include "lib/alloc/foreign.h"
#include "lib/base/endings.h"
#include "lib/base/libc.h"
#include "lib/base/log.h"
#include "lib/base/memory_reserve.h"
#include "lib/heap/recorder.h"
#include "lib/leak/report.h"
#include "lib/leak/thread_descriptor.h"

extern "C" {
int __cxa_thread_atexit_impl(void (*function)(void*), void* argument, void* library);
extern void* __dso_handle;
}

// Frees libstdc++'s reserve for exceptions.
namespace __gnu_cxx {
[[gnu::visibility("default")]] void __freeres() noexcept;
}

namespace tally::leak {
namespace {

using heap::Note;

constinit bool active = false;
constinit pid_t checked_pid = 0;
constinit std::atomic<bool> cancelled = false;
constinit std::atomic<bool> expects_exit_on_any_thread = false;
constinit std::atomic<bool> exit_has_begun = false;
constinit Problem problem_before_destructors;
constinit pid_t exiting_tid = 0;
constinit Caller caller_of_exit;

bool WillCheckAtExit() { return HasGlobalCheck() && !cancelled; }

// Kept from the start of exit, since a static program drops its unwind data in a destructor.
const Caller& CallerOfExit() {
  const HeapLeakChecker::Disabler disabler;
  if (std::exchange(exiting_tid, gettid()) != gettid()) caller_of_exit = Caller::OfExit();
  return caller_of_exit;
}

// A block is a leak if it is unreachable both now and after the destructors, which may drop
// pointers as well as free blocks.
void BeforeDestructors(void*) {
  if (!WillCheckAtExit() || exit_has_begun.exchange(true)) return;
  HeapCleaner::RunHeapCleanups();
  const Caller& caller = CallerOfExit();
  if (!settings.forgives_destructors) return;
  problem_before_destructors = Findings({.caller = caller, .forgives_reachable = true}).problem;
}

// exit first runs the destructors of the calling thread's TLS, and we have one on the main thread
// only. For the others, the best is a handler that is added late: when the first thread is made.
// The allocation that shows this is pthread_create's, so no lock of atexit's is held.
[[gnu::noinline]] void ExpectExitOnAnyThread() {
  if (expects_exit_on_any_thread.exchange(true)) return;
  const KeepErrno keep_errno;
  const HeapLeakChecker::Disabler disabler;
  AddExitHandler(BeforeDestructors);
}

// Before glibc 2.32 nothing shows the first thread, so main's first allocation stands in for it:
// any but that of a table of exit handlers, which is made under atexit's lock.
bool IsTimeToExpectExit(const alloc::Allocation& allocation) {
  constexpr size_t kHandlerTableSize = (2 + 32 * 4) * sizeof(void*);
  return __GLIBC_PREREQ(2, 32)
             ? !IsSingleThreaded()
             : !ThreadDescriptor::IsBeforeMain() && allocation.size != kHandlerTableSize;
}

Note Annotate(Note note, const alloc::Allocation& allocation) {
  if (!expects_exit_on_any_thread.load(std::memory_order_relaxed) &&
      IsTimeToExpectExit(allocation)) {
    ExpectExitOnAnyThread();
  }
  if (disabled_depth > 0 ||
      (settings.forgives_initialization && ThreadDescriptor::IsBeforeMain())) {
    note = note.With(Note::kForgiven);
  }
  if (allocation.family == alloc::Family::kNewArray) note = note.With(Note::kArray);
  return note.WithEpoch(Epoch::Latest());
}

}  // namespace

void Initialize() {
  if (!settings.ReadEnvironment()) return;
  if (!alloc::IsProcessMalloc()) {
    return ReportUnchecked(kGlobalName, "malloc is not libtcmalloc's; link or preload it first");
  }
  if (!ThreadDescriptor::LearnLayout()) {
    return ReportUnchecked(kGlobalName, kUnknownLayout);
  }
  LogLine() << "WARNING: Perftools heap leak checker is active -- Performance may suffer";
  active = true;
  checked_pid = getpid();
  memory_reserve::Cover(kBytesOfReport);
  memory_reserve::Keep();
  heap::RecordForLeakChecks(Annotate);
}

void FinishInitialization() {
  if (!HasGlobalCheck()) return;
  const HeapLeakChecker::Disabler disabler;
  __cxa_thread_atexit_impl(BeforeDestructors, nullptr, &__dso_handle);
}

bool IsActive() { return active; }
bool HasGlobalCheck() { return active && settings.checks_at_exit && checked_pid == getpid(); }
void CancelGlobalCheck() { cancelled = true; }

void CheckAtExit() {
  if (!WillCheckAtExit()) return;
  HeapCleaner::RunHeapCleanups();
  if (cancelled.exchange(true)) return;
  if (!settings.rules.globals_are_roots) __gnu_cxx::__freeres();

  Outcome outcome = Outcome::kUnchecked;
  if (problem_before_destructors.empty()) {
    const HeapLeakChecker::Disabler disabler;
    heap::Counts leaked;
    outcome = CheckAndReport(kGlobalName, {CallerOfExit()}, true, leaked);
  } else {
    ReportUnchecked(kGlobalName, problem_before_destructors);
  }
  if (outcome == Outcome::kClean) return;
  if (outcome == Outcome::kUnchecked) {
    LogLine() << "Exiting with error code because the program could not be checked for leaks";
  } else if (settings.identifies_leaks) {
    std::fflush(stdout);
    LogLine() << "Aborting because of whole-program memory leaks";
    std::abort();
  } else {
    LogLine() << "Exiting with error code (instead of crashing) because of whole-program memory "
                 "leaks";
  }
  // From a handler, glibc's exit goes on with the remaining ones and flushes the streams.
  std::exit(1);
}

}  // namespace tally::leak
