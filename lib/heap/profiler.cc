#include "lib/heap/profiler.h"

#include <gperftools/heap-profiler.h>

#include <algorithm>
#include <csignal>
#include <cstdlib>
#include <utility>

#include "lib/alloc/core.h"
#include "lib/alloc/foreign.h"
#include "lib/base/api.h"
#include "lib/base/endings.h"
#include "lib/base/environment.h"
#include "lib/base/fork.h"
#include "lib/base/lock.h"
#include "lib/base/log.h"
#include "lib/base/memory_reserve.h"
#include "lib/base/output_name.h"
#include "lib/base/proc.h"
#include "lib/base/spare_stack.h"
#include "lib/heap/mappings.h"
#include "lib/heap/recorder.h"
#include "lib/heap/schedule.h"
#include "lib/process/signal_actions.h"

namespace tally::heap {
namespace {

constexpr std::string_view kDumpSuffix = ".heap";
constexpr std::string_view kPeakSuffix = ".heap.peak";

// A dump may be asked for in a signal handler.
constinit SignalSafeLock lock;
using Guard = SignalSafeLock::Guard;

// Under the lock.
struct Run {
  OutputName name;
  unsigned dump_count = 0;
  uint64_t written_peak = 0;
  Schedule schedule;

  // Each is open only if it has been made ahead of a drop of privileges.
  OutputFile dump;
  OutputFile peak;

  bool may_guard = false;
  bool guards_against_death = false;
};
constinit Run run;

FixedText<32> EndingOfDump(unsigned number) {
  return FixedText<32>() << '.' << Digits(number, 10, 4) << kDumpSuffix;
}

bool MakeText(ledger::Moment moment, Buffer& text) {
  Contents contents;
  ledger::Read(moment, contents);
  contents.unrecorded = UnrecordedCalls();
  if (AppendProfile(text, "heapprofile", contents)) return true;
  errno = ENOMEM;
  return false;
}

bool Write(ledger::Moment moment, OutputFile& file, std::string_view ending, const Guard&) {
  Buffer text;
  if (!MakeText(moment, text)) return false;
  return file.is_open() ? file.Write(text.view()) : run.name.Create(file, ending, text.view());
}

void ReportFailure(const OutputFile& file) {
  LogLine() << "Failed dumping heap profile to " << file.path.as_given() << " (" << ErrorText(errno)
            << ')';
}

void Dump(std::string_view reason, const Guard& guard) {
  if (!ledger::IsOpen()) return;
  const KeepErrno keep_errno;
  const memory_reserve::Access reserve;
  ledger::UpdateTotals();
  const bool written =
      Write(ledger::Moment::kNow, run.dump, EndingOfDump(++run.dump_count).view(), guard);
  LogLine() << "Dumping heap profile to " << run.dump.path.as_given() << " (" << reason << ')';
  if (!written) ReportFailure(run.dump);
  run.dump.Close();

  const uint64_t peak = ledger::PeakNumber();
  if (!written || peak == run.written_peak) return;
  if (!Write(ledger::Moment::kPeak, run.peak, kPeakSuffix, guard)) return ReportFailure(run.peak);
  run.written_peak = peak;
}

void UpdateGuard(const Guard&) {
  const bool wanted = run.may_guard && ledger::IsOpen();
  if (std::exchange(run.guards_against_death, wanted) != wanted) {
    signal_actions::GuardAgainstDeath(wanted);
  }
}

void Close(const Guard& guard) {
  ledger::Close();
  mappings::are_recorded = false;
  mappings::are_logged = false;
  run.dump.Close();
  run.peak.Close();
  UpdateGuard(guard);
}

// On a spare stack, since this is inside malloc, which a small fiber may have called.
void DumpIfDue() {
  const Guard guard(lock);
  static constinit const Guard* held = nullptr;
  held = &guard;
  RunOnSpareStack([] {
    const Reason reason = run.schedule.TakeDue(ledger::UpdateTotals());
    if (reason.size() != 0) Dump(reason.view(), *held);
  });
  held = nullptr;
}

void ChooseWhatCounts() {
  const bool only_mappings = GetBoolean("HEAP_PROFILE_ONLY_MMAP", false);
  CountBlocks(!only_mappings);
  mappings::are_recorded = GetBoolean("HEAP_PROFILE_MMAP", false) || only_mappings;
  mappings::are_logged = GetBoolean("HEAP_PROFILE_MMAP_LOG", false);
}

// Without a prefix, it keeps the name that it has.
void Start(const char* prefix) {
  const KeepErrno keep_errno;
  if (alloc::HasCheckerTakenMalloc()) {
    LogLine() << "tallyprof: no heap profile, since a sanitizer or Valgrind has replaced malloc";
    return;
  }
  // A signal handler may wait for our lock inside the allocator's, so the two never nest.
  ForgetCountedBlocks();
  if (!ledger::IsOpen()) mappings::Clear();
  {
    const Guard guard(lock);
    if (ledger::IsOpen()) return;
    if (prefix != nullptr) run.name.Set(prefix);
    LogLine() << "Starting tracking the heap";
    run.schedule.Start();
    ledger::Open(DumpIfDue);
    ChooseWhatCounts();
    memory_reserve::Keep();
    UpdateGuard(guard);
  }
  UpdateRecording();
}

void RemoveDumpsIn(const InputFile& folder, std::string_view prefix, bool has_user_folders) {
  ForEachEntry(folder, [&](std::string_view name) {
    if (!name.starts_with(prefix)) return;
    const std::string_view rest = name.substr(prefix.size());
    if (rest == kPeakSuffix || (rest.starts_with('.') && rest.substr(1).ends_with(kDumpSuffix))) {
      unlinkat(folder.descriptor(), name.data(), 0);
    } else if (has_user_folders && rest.starts_with(kUserFolderInfix)) {
      RemoveDumpsIn(InputFile(name.data(), O_DIRECTORY | O_NOFOLLOW, folder.descriptor()), prefix,
                    false);
    }
  });
}

// They would be taken for this run's. A name with a pid is never one that exists.
void RemoveOldDumps() {
  const Guard guard(lock);
  const FilePath& prefix = run.name.base();
  if (run.name.has_pid() || prefix.is_too_long()) return;
  Path folder;
  folder << prefix.view().substr(0, prefix.size() - prefix.last_part().size()) << '.';
  RemoveDumpsIn(InputFile(folder.c_str()), prefix.last_part(), true);
}

void DumpOnSignal(int signal) {
  struct sigaction action = {};
  sigaction(signal, nullptr, &action);
  if (action.sa_handler != SIG_DFL && action.sa_handler != SIG_IGN) {
    LogLine() << "Signal " << signal << " already in use";
    std::abort();
  }
  action = {};
  action.sa_handler = [](int) { Dump("signal", Guard(lock)); };
  action.sa_flags = SA_RESTART;
  sigaction(signal, &action, nullptr);
  LogLine() << "Using signal " << signal << " as heap profiling switch";
}

void AfterForkInChild() {
  ledger::AfterForkInChild();
  run.name.AddPid();
  run.dump_count = 0;
  run.dump.Close();
  run.peak.Close();
}

// The next dump, which for most programs is the only one, and the peak keep their usual names.
void BeforePrivilegeDrop(uid_t user) {
  const Guard guard(lock);
  if (!ledger::IsOpen()) return;
  run.name.HandOver(user);
  if (!InOwnProcess() || run.name.has_pid()) return;  // A child may well never dump.
  // They are filled at once, since the process may end without a dump.
  const auto prepare = [&](ledger::Moment moment, OutputFile& file, std::string_view ending) {
    if (!file.is_open() && !run.name.Open(file, ending)) return;
    Write(moment, file, ending, guard);
    file.HandOver(user);
  };
  ledger::UpdateTotals();
  prepare(ledger::Moment::kNow, run.dump, EndingOfDump(run.dump_count + 1).view());
  prepare(ledger::Moment::kPeak, run.peak, kPeakSuffix);
}

void OnEnding(Ending ending) {
  const bool is_final = ending == Ending::kExit || ending == Ending::kSignal;
  if (!ledger::IsOpen() || !(is_final || ending == Ending::kLikelySignal)) return;
  const Guard guard(lock);
  const int64_t bytes = ledger::UpdateTotals().in_use();
  Reason reason;
  reason << "Exiting, ";
  if (bytes >= 1 << 20) {
    reason << (bytes >> 20) << " MB";
  } else if (bytes >= 1 << 10) {
    reason << (bytes >> 10) << " kB";
  } else {
    reason << bytes << " bytes";
  }
  Dump((reason << " in use").view(), guard);
  if (is_final) Close(guard);
}

}  // namespace

void InitializeProfiler() {
  static constexpr ForkHandlers kAtFork = {ledger::BeforeFork, ledger::AfterForkInParent,
                                           AfterForkInChild};
  JoinForks(ForkParty::kHeapProfiler, kAtFork);
  WatchEndings(EndingParty::kHeapProfiler, OnEnding);
  WatchPrivileges(BeforePrivilegeDrop);
  if (!run.name.SetFromEnvironment("HEAPPROFILE")) return;
  if (const int signal = SignalFromEnvironment("HEAPPROFILESIGNAL")) DumpOnSignal(signal);
  Start(nullptr);
  if (ledger::IsOpen() && GetBoolean("HEAP_PROFILE_CLEANUP", true)) RemoveOldDumps();
}

void FinishInitialization() {
  const Guard guard(lock);
  run.may_guard = true;
  UpdateGuard(guard);
}

}  // namespace tally::heap

using namespace tally;
using namespace tally::heap;

// For lib/profiler/shared_guard.h. Returns what to call when a signal is about to kill, or null.
extern "C" TALLY_API auto tallyprof_leave_guarding_to(void (*guard)(bool)) -> void (*)(Ending) {
  return signal_actions::LeaveGuardingTo(guard) ? Announce : nullptr;
}

TALLY_API void HeapProfilerStart(const char* prefix) {
  alloc::EnsureStarted();
  if (prefix != nullptr) Start(prefix);
}

TALLY_API void HeapProfilerStop() {
  Close(Guard(lock));
  UpdateRecording();
}

TALLY_API void HeapProfilerDump(const char* reason) {
  Dump(reason != nullptr ? reason : "", Guard(lock));
}

TALLY_API int IsHeapProfilerRunning() { return ledger::IsOpen() ? 1 : 0; }

TALLY_API char* GetHeapProfile() {
  Buffer text;
  if (ledger::IsOpen() && !MakeText(ledger::Moment::kNow, text)) return nullptr;
  auto* copy = static_cast<char*>(std::malloc(text.size() + 1));
  if (copy != nullptr) *std::ranges::copy(text.view(), copy).out = '\0';
  return copy;
}
