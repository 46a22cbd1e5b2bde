// The ends of a program.
#pragma once

#include "lib/base/system.h"

namespace tally {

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

// Call it from a destructor: a handler that is added then runs after those of every library.
inline void RunAfterAllDestructors(void (*function)(void*)) {
  if (!AddExitHandler(function)) function(nullptr);
}

}  // namespace tally
