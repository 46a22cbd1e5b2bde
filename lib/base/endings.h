// The one owner of the ways in which a program ends. Whatever learns of one announces it here, and
// the tools are told in a fixed order.
#pragma once

#include "lib/base/system.h"

namespace tally {

enum class Ending {
  kExit,          // After every library's destructors.
  kBareExit,      // _exit or quick_exit.
  kSignal,        // Or a sanitizer's report. Signals are blocked.
  kLikelySignal,  // The process may well die next, unannounced.
  kExec,
  kFailedExec,  // The program goes on after all.
};

// In the order in which they are told. The leak checker may not return.
enum class EndingParty { kCpuProfiler, kHeapProfiler, kOtherLibrary, kLeakChecker, kCount };

void WatchEndings(EndingParty party, void (*on_ending)(Ending));

// Async-signal-safe, but for kExit. Does nothing unless InOwnProcess.
void Announce(Ending ending);

// The bare system calls, for a static program in which our wrappers have replaced glibc's.
inline int KernelExec(const char* path, char* const* arguments, char* const* variables) {
  return static_cast<int>(syscall(SYS_execve, path, arguments, variables));
}

inline int KernelExecAt(int folder, const char* path, char* const* arguments,
                        char* const* variables, int flags) {
  return static_cast<int>(syscall(SYS_execveat, folder, path, arguments, variables, flags));
}

inline void KernelExit(int status) { syscall(SYS_exit_group, status); }

extern "C" int __cxa_atexit(void (*function)(void*), void* argument, void* library);

// Unlike atexit's, this handler belongs to no library, so it does not run among our destructors.
inline bool AddExitHandler(void (*function)(void*)) {
  return __cxa_atexit(function, nullptr, nullptr) == 0;
}

}  // namespace tally
