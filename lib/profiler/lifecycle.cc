#include "lib/profiler/lifecycle.h"

#include <dlfcn.h>
#include <pthread.h>

#include <cstdlib>

#include "lib/base/checkers.h"
#include "lib/base/endings.h"
#include "lib/base/environment.h"
#include "lib/base/log.h"
#include "lib/base/modules.h"
#include "lib/base/spare_stack.h"
#include "lib/calls/calibration.h"
#include "lib/calls/calls.h"
#include "lib/calls/details.h"
#include "lib/profiler/channel.h"
#include "lib/profiler/helper_thread.h"
#include "lib/profiler/session.h"
#include "lib/profiler/signal_actions.h"
#include "lib/profiler/wrapper.h"
#include "lib/sampler/signal_stack.h"
#include "lib/unwind/stack_trace.h"

namespace tally::lifecycle {
namespace {

constinit std::atomic<bool> initialized = false;
constinit bool wrappers_in_use = false;
constinit std::atomic<pid_t> dying_thread = 0;
constinit pid_t own_pid = 0;
constinit thread_local SignalBits held_for_fork = 0;

// From CPUPROFILE; empty if it is unset.
constinit Path name;
constinit bool name_needs_pid = false;
constinit int next_toggled_number = 0;

const Module* ModuleDefining(const char* symbol) {
  return FindModule(reinterpret_cast<uintptr_t>(dlsym(RTLD_DEFAULT, symbol)));
}

// libprofiler and libtcmalloc_and_profiler may both be loaded. The program uses the first.
bool IsShadowedByAnotherCopy() {
  const Module* first = ModuleDefining("tallyprof_start_main");
  const Module* own = FindModule(reinterpret_cast<uintptr_t>(Initialize));
  return first != nullptr && first != own && own != FirstModule();
}

// They are not if we came by dlopen, or after the C library in the search order, or if the linker
// had to choose between a sanitizer's and ours.
bool AreWrappersInUse() {
  const Module* own = FindModule(reinterpret_cast<uintptr_t>(Initialize));
  if (HasInterceptors() && own == FirstModule() && !IsPthreadCreateOurs()) return false;
  const Module* c_library = ModuleDefining("gnu_get_libc_version");
  return c_library == nullptr || ModuleDefining("sigaltstack") != c_library;
}

// In a static library, our variables cannot be told from the program's.
void HideVariablesFromHelgrind() {
  const Module* own = FindModule(reinterpret_cast<uintptr_t>(Initialize));
  if (own == nullptr || own == FirstModule()) return;
  valgrind::IgnoreRaces(reinterpret_cast<void*>(own->start), own->end - own->start);
}

void ReportStartFailure(std::string_view file) {
  LogLine() << "Can't turn on cpu profiling for '" << file << "': " << ErrorText(errno);
}

void Toggle() {
  Session session;
  if (session.running()) return session.Stop();
  const size_t plain_size = name.size();
  if (name_needs_pid) name << '_' << getpid();
  name << '.' << next_toggled_number++;
  if (!session.Start(name.view(), false, {})) ReportStartFailure(name.view());
  name.Shorten(plain_size);
}

// The program's alternate stack may be too small for the writers.
void StopBeforeDeath() {
  if (!Thread::InOwnProcess()) return;
  dying_thread = gettid();
  RunOnSpareStack([] { Session().Stop(); });
}

void FlushBeforeLikelyDeath() {
  const KeepErrno keep_errno;
  const SignalsBlocked blocked;
  RunOnSpareStack([] { Session().Flush(); });
}

// While one thread writes the profile on its way to dying, the others must not end the process in
// a way that they would never have reached.
void LetDeathWin() {
  const pid_t dying = dying_thread;
  if (dying == 0 || dying == gettid()) return;
  const SignalsBlocked blocked;
  Sleep(5 * kNanosecondsPerSecond);
}

// A pending signal makes some kernels start fork again, which a large process never outruns. The
// timer runs on, since a thread that forks often would otherwise never reach a sample.
void BeforeFork() {
  const SignalBits sampling = SignalBit(Session::settings().timer_signal);
  held_for_fork = Session::MayBeRunning() ? sampling & ~ChangeKernelMask(SIG_BLOCK, sampling) : 0;
}

void AfterFork() {
  if (held_for_fork != 0) ChangeKernelMask(SIG_UNBLOCK, held_for_fork);
}

void AfterForkInChild() {
  const KeepErrno keep_errno;
  const valgrind::Unwatched unwatched;
  AfterFork();
  SignalSafeLock::ForgetHoldersAfterFork(std::exchange(own_pid, getpid()));
  dying_thread = 0;
  name_needs_pid = true;
  next_toggled_number = 0;
  Session().RestartInChild();
  helper_thread::StartIfNeeded(!wrappers_in_use && Session::MayBeRunning());
}

void StartFromEnvironment() {
  if (!AppendOutputName(name, "CPUPROFILE", kUsePid, name_needs_pid)) return;
  if (const int signal = SignalFromEnvironment("CPUPROFILESIGNAL")) {
    if (signal == Session::settings().timer_signal || !signal_actions::ClaimForToggling(signal)) {
      LogLine() << "Signal " << signal << " already in use";
      std::abort();
    }
    LogLine() << "Using signal " << signal << " as cpu profiling switch";
  } else if (!Session().Start(name.view(), name_needs_pid, {})) {
    ReportStartFailure(name.view());
    std::abort();
  }
}

[[gnu::constructor(101)]] void AtLoad() { Initialize(); }

[[gnu::destructor]] void AtUnload() {
  RunAfterAllDestructors([](void*) { AtExit(); });
}

}  // namespace

void Initialize() {
  if (initialized.exchange(true)) return;
  const KeepErrno keep_errno;
  BypassInterceptors();
  HideVariablesFromHelgrind();
  PrepareExecWrappers();
  PrepareJumpWrappers();
  PrepareProcessWrappers();
  PrepareSignalWrappers();
  signal_actions::Initialize(
      {sampler::HandleSignal, Toggle, StopBeforeDeath, FlushBeforeLikelyDeath});
  own_pid = getpid();
  pthread_atfork(BeforeFork, AfterFork, AfterForkInChild);
  at_quick_exit(AtExit);
  Thread::WatchEndings();
  calls::Initialize(StateGuard());
  wrappers_in_use = AreWrappersInUse();
  const bool shadowed = IsShadowedByAnotherCopy();
  dlerror();  // A lookup that found nothing must leave the program no message.
  if (!shadowed) {
    Session::Configure(Settings::FromEnvironment());
    BeforeSanitizerEndsProcess(StopBeforeDeath);
    ChooseStackMethod();
    PrepareTaskClocks(Session::settings().period_ns);
    if (Details::Chosen().timing) CalibrateTiming();
    signal_mask::Initialize(Session::settings().timer_signal);
    StartFromEnvironment();
    if (wrappers_in_use) signal_mask::OpenBehindMask(0);
    helper_thread::StartIfNeeded(!wrappers_in_use);
    channel::StartIfAsked();
  }
  if (!Session::MayBeRunning()) calls::Stop(StateGuard());
}

bool ProfilesFromEnvironment() { return name.size() > 0; }

void OnThreadStart(signal_mask::Hidden inherited) {
  const KeepErrno keep_errno;
  signal_mask::OpenBehindMask(inherited);
  // Under the lock, so that either a Start finds this thread or this thread finds it running.
  const StateGuard guard;
  calls::OnThreadStart(guard);
  if (!Session::MayBeRunning()) return;
  SignalStack::Install(guard);
  sampler::AddThisThread(guard);
}

// Without our dlclose, this is the only sign that a library may have taken another's addresses.
void OnLoading() {
  if (!initialized || wrappers_in_use) return;
  const KeepErrno keep_errno;
  calls::BeginUnloading();
  calls::EndUnloading();
}

void BeforeExec() {
  if (Thread::InOwnProcess() && Session::MayBeRunning()) {
    Session().WriteBeforeExec();
    LetDeathWin();
    sampler::PauseThisThread(StateGuard());
  }
  signal_actions::BeforeExec();
  signal_mask::RevealToKernel();
}

void AfterFailedExec() {
  if (!Thread::InOwnProcess()) return;
  signal_actions::AfterFailedExec();
  signal_mask::OpenBehindMask(0);
  sampler::AddThisThread(StateGuard());
}

void AtExit() {
  if (!Thread::InOwnProcess()) return;
  if (Session::MayBeRunning()) Session().Stop();
  LetDeathWin();
}

}  // namespace tally::lifecycle
