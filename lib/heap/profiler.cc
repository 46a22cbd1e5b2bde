#include "lib/heap/profiler.h"

#include <gperftools/heap-profiler.h>
#include <pthread.h>

#include <csignal>
#include <cstdlib>
#include <utility>

#include "lib/alloc/core.h"
#include "lib/alloc/foreign.h"
#include "lib/base/api.h"
#include "lib/base/environment.h"
#include "lib/base/lock.h"
#include "lib/base/log.h"
#include "lib/base/output_name.h"
#include "lib/base/proc.h"
#include "lib/heap/recorder.h"
#include "lib/heap/schedule.h"

namespace tally::heap {
namespace {

constexpr std::string_view kDumpSuffix = ".heap";
constexpr std::string_view kPeakSuffix = ".heap.peak";

// A dump may be asked for in a signal handler.
constinit SignalSafeLock lock;
using Guard = SignalSafeLock::Guard;

// Under the lock.
constinit Path prefix;  // Absolute.
constinit size_t given_prefix_start = 0;
constinit bool prefix_needs_pid = false;
constinit Path file_name;
constinit unsigned dump_count = 0;
constinit uint64_t written_peak = 0;
constinit Schedule schedule;
constinit pid_t own_pid = 0;

Path& StartFileName(const Guard&) {
  file_name.Shorten(0);
  file_name << prefix.view();
  if (prefix_needs_pid) file_name << '_' << getpid();
  return file_name;
}

std::string_view FileNameAsGiven() { return file_name.view().substr(given_prefix_start); }

bool Write(ledger::Moment moment, const Guard&) {
  MappedVector<Row> rows;
  ledger::Read(moment, rows);
  errno = ENAMETOOLONG;
  if (!file_name.full() && WriteProfile(file_name.view(), rows, UnrecordedCalls())) return true;
  LogLine() << "Failed dumping heap profile to " << FileNameAsGiven() << " (" << ErrorText(errno)
            << ')';
  return false;
}

void Dump(std::string_view reason, const Guard& guard) {
  if (!ledger::IsOpen()) return;
  const KeepErrno keep_errno;
  ledger::Settle();
  StartFileName(guard) << '.' << Digits(++dump_count, 10, 4) << kDumpSuffix;
  LogLine() << "Dumping heap profile to " << FileNameAsGiven() << " (" << reason << ')';
  if (!Write(ledger::Moment::kNow, guard)) return;

  const uint64_t peak = ledger::PeakNumber();
  StartFileName(guard) << kPeakSuffix;
  if (peak != written_peak && Write(ledger::Moment::kPeak, guard)) written_peak = peak;
}

void DumpIfDue() {
  const Guard guard(lock);
  const Reason reason = schedule.TakeDue(ledger::Settle());
  if (reason.size() != 0) Dump(reason.view(), guard);
}

void Start(std::string_view given_prefix, bool needs_pid) {
  const KeepErrno keep_errno;
  if (alloc::HasCheckerTakenMalloc()) {
    LogLine() << "tallyprof: no heap profile, since a sanitizer or Valgrind has replaced malloc";
    return;
  }
  // A signal handler may wait for our lock inside the allocator's, so the two never nest.
  ForgetCountedBlocks();
  {
    const Guard guard(lock);
    if (ledger::IsOpen()) return;
    prefix.Shorten(0);
    AppendAbsolute(prefix, given_prefix);
    given_prefix_start = prefix.full() ? 0 : prefix.size() - given_prefix.size();
    prefix_needs_pid = needs_pid;
    LogLine() << "Starting tracking the heap";
    schedule.Start();
    ledger::Open(DumpIfDue);
  }
  UpdateRecording();
}

// They would be taken for this run's.
void RemoveOldDumps() {
  const Guard guard(lock);
  unlink((StartFileName(guard) << kPeakSuffix).c_str());
  const std::string_view start = (StartFileName(guard) << '.').view();
  const size_t base = start.rfind('/') + 1;
  Path folder_name;
  folder_name << start.substr(0, base) << '.';
  const InputFile folder(folder_name.c_str());
  ForEachEntry(folder, [&](std::string_view name) {
    if (name.starts_with(start.substr(base)) &&
        name.substr(start.size() - base).ends_with(kDumpSuffix)) {
      unlinkat(folder.descriptor(), name.data(), 0);
    }
  });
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
  SignalSafeLock::ForgetHoldersAfterFork(std::exchange(own_pid, getpid()));
  ledger::AfterForkInChild();
  prefix_needs_pid = true;
  dump_count = 0;
}

}  // namespace

void InitializeProfiler() {
  own_pid = getpid();
  pthread_atfork(ledger::BeforeFork, ledger::AfterForkInParent, AfterForkInChild);
  Path name;
  bool needs_pid = false;
  if (!AppendOutputName(name, "HEAPPROFILE", "HEAPPROFILE_USE_PID=1", needs_pid)) return;
  if (const int signal = SignalFromEnvironment("HEAPPROFILESIGNAL")) DumpOnSignal(signal);
  Start(name.view(), needs_pid);
  if (ledger::IsOpen() && GetBoolean("HEAP_PROFILE_CLEANUP", true)) RemoveOldDumps();
}

void FinishProfile() {
  if (!ledger::IsOpen()) return;
  const Guard guard(lock);
  const int64_t bytes = ledger::Settle().in_use();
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
  ledger::Close();
}

}  // namespace tally::heap

using namespace tally;
using namespace tally::heap;

TALLY_API void HeapProfilerStart(const char* prefix) {
  alloc::EnsureStarted();
  if (prefix != nullptr) Start(prefix, false);
}

TALLY_API void HeapProfilerStop() {
  {
    const Guard guard(lock);
    ledger::Close();
  }
  UpdateRecording();
}

TALLY_API void HeapProfilerDump(const char* reason) {
  Dump(reason != nullptr ? reason : "", Guard(lock));
}

TALLY_API int IsHeapProfilerRunning() { return ledger::IsOpen() ? 1 : 0; }

TALLY_API char* GetHeapProfile() {
  Buffer text;
  if (ledger::IsOpen()) {
    MappedVector<Row> rows;
    ledger::Read(ledger::Moment::kNow, rows);
    if (!AppendProfile(text, "heapprofile", rows, UnrecordedCalls())) return nullptr;
  }
  auto* copy = static_cast<char*>(std::malloc(text.size() + 1));
  if (copy != nullptr) *std::ranges::copy(text.view(), copy).out = '\0';
  return copy;
}
