// ptrace on the threads of this process. Ask call_filter.h first. Nothing here is a cancellation
// point.
#pragma once

#include <sched.h>
#include <sys/prctl.h>
#include <sys/ptrace.h>
#include <sys/wait.h>

#include <iterator>

#include "lib/base/system.h"

namespace tally {

inline bool Trace(int request, pid_t tid, uintptr_t address = 0, uintptr_t data = 0) {
  return syscall(SYS_ptrace, request, tid, address, data) == 0;
}

// As waitpid, for a traced thread or a task. False if it has nothing to tell.
inline bool WaitForTask(pid_t tid, int* status, int options = 0) {
  return syscall(SYS_wait4, tid, status, __WALL | options, nullptr) == tid;
}

// A thread cannot trace its own process, so this calls `run` in a task that only shares its memory,
// on 64 KiB of this stack. The caller sleeps meanwhile, and so can lend the task its TLS. The
// task's end sends no signal, and no wait() of the program's sees it.
inline void RunAsTracer(int (*run)(void*), void* argument) {
  alignas(16) char stack[64 << 10];
  prctl(PR_SET_PTRACER, getpid(), 0, 0, 0);  // For Yama, which lets only ancestors trace.
  const pid_t task =
      clone(run, std::end(stack), CLONE_VM | CLONE_FS | CLONE_FILES | CLONE_VFORK | CLONE_UNTRACED,
            argument);
  if (task > 0) WaitForTask(task, nullptr);
  prctl(PR_SET_PTRACER, 0, 0, 0, 0);
}

}  // namespace tally
