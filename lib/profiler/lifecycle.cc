#include "lib/profiler/lifecycle.h"

#include <dlfcn.h>

#include <cstdlib>

#include "lib/base/checkers.h"
#include "lib/base/endings.h"
#include "lib/base/environment.h"
#include "lib/base/fork.h"
#include "lib/base/log.h"
#include "lib/base/modules.h"
#include "lib/calls/thread_calls.h"
#include "lib/process/signal_actions.h"
#include "lib/profiler/channel.h"
#include "lib/profiler/environment_settings.h"
#include "lib/profiler/helper_thread.h"
#include "lib/profiler/shared_guard.h"
#include "lib/profiler/wrappers.h"
#include "lib/unwind/stack_trace.h"

namespace tally::lifecycle {
namespace {

constinit std::atomic<bool> initialized = false;
constinit bool wrappers_in_use = false;
constinit Settings settings;
constinit thread_local SignalBits held_for_fork = 0;

// The profiles that CPUPROFILE asks for.
struct {
  SignalSafeLock lock;
  OutputName name;
  bool is_toggled = false;
  int next_number = 0;
} constinit wanted;

const Module* ModuleDefining(const char* symbol) {
  return FindModule(reinterpret_cast<uintptr_t>(dlsym(RTLD_DEFAULT, symbol)));
}

// libprofiler and libtcmalloc_and_profiler may both be loaded. The program uses the first.
bool IsShadowedByAnotherCopy() {
  const Module* first = ModuleDefining("tallyprof_start_main");
  const Module* own = FindModule(reinterpret_cast<uintptr_t>(Initialize));
  return first != nullptr && first != own && own != FirstModule();
}

// Before glibc 2.34 it is not, even beside the other wrappers, if -ldl came before -lprofiler.
bool IsDlcloseOurs() {
  const Module* first = ModuleDefining("dlclose");
  dlerror();  // A static program has none to find.
  return first == nullptr || first == FindModule(reinterpret_cast<uintptr_t>(Initialize));
}

// They are not if we came by dlopen, or after the C library in the search order, or if the linker
// had to choose between a sanitizer's and ours.
bool AreWrappersInUse() {
  const Module* own = FindModule(reinterpret_cast<uintptr_t>(Initialize));
  if (HasInterceptors() && own == FirstModule() && !IsPthreadCreateOurs()) return false;
  const Module* c_library = ModuleDefining("gnu_get_libc_version");
  return c_library == nullptr || ModuleDefining("sigaltstack") != c_library;
}

bool IsInProgram() { return FindModule(reinterpret_cast<uintptr_t>(Initialize)) == FirstModule(); }

// In a static library, our variables cannot be told from the program's.
void HideVariablesFromHelgrind() {
  const Module* own = FindModule(reinterpret_cast<uintptr_t>(Initialize));
  if (own == nullptr || own == FirstModule()) return;
  valgrind::IgnoreRaces(reinterpret_cast<void*>(own->start), own->end - own->start);
}

bool StartWanted(std::string_view ending, const Settings& chosen) {
  if (TheRecording().Start(wanted.name, ending, chosen)) return true;
  const int error = errno;
  LogLine line;
  line << "Can't turn on cpu profiling for '" << wanted.name.base().as_given();
  if (wanted.name.has_pid()) line << '_' << getpid();
  line << ending << "': " << ErrorText(error);
  return false;
}

void Toggle() {
  const SignalSafeLock::Guard guard(wanted.lock);
  if (TheRecording().MayBeRunning()) return TheRecording().Stop();
  StartWanted((FixedText<16>() << '.' << wanted.next_number++).view(), settings);
}

// Only the first process is the user's own mistake to hear of at once. Any other runs on.
void StartFromEnvironment() {
  if (!wanted.name.SetFromEnvironment("CPUPROFILE")) return;
  if (const int signal = SignalFromEnvironment("CPUPROFILESIGNAL")) {
    if (signal == settings.timer_signal || !signal_actions::ClaimForToggling(signal, Toggle)) {
      LogLine() << "Signal " << signal << " already in use";
      std::abort();
    }
    wanted.is_toggled = true;
    LogLine() << "Using signal " << signal << " as cpu profiling switch";
    return;
  }
  const bool is_first = !wanted.name.has_pid();
  Settings whole = settings;
  whole.span = is_first ? Settings::Span::kFirstProcess : Settings::Span::kOtherProcess;
  if (!StartWanted({}, whole) && is_first) std::abort();
}

void OnEnding(Ending ending) {
  Recording& recording = TheRecording();
  if (!recording.MayBeRunning()) return;
  switch (ending) {
    case Ending::kExit:
    case Ending::kBareExit:
    case Ending::kSignal:
      recording.Stop();
      // Valgrind warns of a thread that ends while its errors are not being reported.
      if (valgrind::IsRunning()) helper_thread::AwaitRest();
      return;
    case Ending::kLikelySignal:
      return recording.Flush();
    case Ending::kExec:
      recording.WriteBeforeExec();
      return recording.PauseThread(ThreadListGuard());
    case Ending::kFailedExec:
      return recording.OnThreadStart(ThreadListGuard());
  }
}

void BeforePrivilegeDrop(uid_t user) {
  const SignalSafeLock::Guard guard(wanted.lock);
  if (wanted.is_toggled) wanted.name.HandOver(user);
  TheRecording().HandOver(user);
}

// A pending signal makes some kernels start fork again, which a large process never outruns. The
// timer runs on, since a thread that forks often would otherwise never reach a sample.
void BeforeFork() {
  const SignalBits sampling = SignalBit(settings.timer_signal);
  held_for_fork =
      TheRecording().MayBeRunning() ? sampling & ~ChangeKernelMask(SIG_BLOCK, sampling) : 0;
}

void AfterFork() {
  if (held_for_fork != 0) ChangeKernelMask(SIG_UNBLOCK, held_for_fork);
}

void AfterForkInChild() {
  AfterFork();
  wanted.name.AddPid();
  wanted.next_number = 0;
  TheRecording().RestartInChild();
}

void RestartOwnThreads() {
  if (!TheRecording().MayBeRunning()) settings.must_find_threads = false;
  helper_thread::StartIfNeeded();
  channel::RestartInChild();
}

constexpr ForkHandlers kAtFork = {BeforeFork, AfterFork, AfterForkInChild, RestartOwnThreads};

void Activate() {
  settings = SettingsFromEnvironment();
  settings.must_find_threads = !wrappers_in_use;
  if (settings.wall == WallTime::kByLooking) settings.sees_unloading = IsDlcloseOurs();
  if (settings.contention && (!wrappers_in_use || IsInProgram())) {
    LogLine() << "tallyprof: ignoring "
              << (settings.timeline ? "waits for locks" : "CPUPROFILE_CONTENTION")
              << (settings.timeline ? ", which need" : ", which needs")
              << " the shared libprofiler, preloaded or linked with the program itself";
    settings.contention = false;
  }
  ChooseStackMethod();
  TheRecording().Initialize(settings);
  signal_mask::Initialize(settings.timer_signal);
  GuardForOtherLibrary();
  BeforeSanitizerEndsProcess([] { Announce(Ending::kSignal); });
  StartFromEnvironment();
  if (wrappers_in_use) signal_mask::OpenBehindMask(0);
  helper_thread::StartIfNeeded();
  channel::StartIfAsked();
}

[[gnu::constructor(101)]] void AtLoad() { Initialize(); }

}  // namespace

void Initialize() {
  if (initialized.exchange(true)) return;
  const KeepErrno keep_errno;
  BypassInterceptors();
  HideVariablesFromHelgrind();
  PrepareActionWrappers();
  PrepareExecWrappers();
  PrepareJumpWrappers();
  PrepareLockWrappers();
  PrepareProcessWrappers();
  PrepareSignalWrappers();
  PrepareUserWrappers();
  Thread::Initialize();
  JoinForks(ForkParty::kCpuProfiler, kAtFork);
  WatchEndings(EndingParty::kCpuProfiler, OnEnding);
  WatchPrivileges(BeforePrivilegeDrop);
  wrappers_in_use = AreWrappersInUse();
  const bool shadowed = IsShadowedByAnotherCopy();
  dlerror();  // A lookup that found nothing must leave the program no message.
  if (!shadowed) Activate();
  TheRecording().StopSourcesIfIdle();
}

const Settings& EnvironmentSettings() { return settings; }

void OnThreadStart(signal_mask::Hidden inherited) {
  const KeepErrno keep_errno;
  signal_mask::OpenBehindMask(inherited);
  TheRecording().OnThreadStart(ThreadListGuard());
}

// Without our dlclose, this is the only sign that a library may have taken another's addresses.
void OnLoading() {
  if (!initialized || wrappers_in_use) return;
  const KeepErrno keep_errno;
  ThreadCalls::BeginUnloading();
  ThreadCalls::EndUnloading();
}

}  // namespace tally::lifecycle
