// Puts the calling thread under a seccomp filter. The test makes allowed.h of system-service.txt.
#pragma once

#include <errno.h>
#include <linux/filter.h>
#include <linux/seccomp.h>
#include <stdlib.h>
#include <string.h>
#include <sys/prctl.h>
#include <sys/syscall.h>
#include <unistd.h>

// `verdict` is for the calls outside the set: kill, kill_thread, trap, deny, ask or allow.
static void confine(const char* verdict) {
  static const unsigned allowed[] = {
#include "allowed.h"
  };
  const int asks = strcmp(verdict, "ask") == 0;  // A supervisor that never answers.
  const unsigned otherwise = strcmp(verdict, "kill") == 0          ? SECCOMP_RET_KILL_PROCESS
                             : strcmp(verdict, "kill_thread") == 0 ? SECCOMP_RET_KILL_THREAD
                             : strcmp(verdict, "trap") == 0        ? SECCOMP_RET_TRAP
                             : strcmp(verdict, "deny") == 0        ? SECCOMP_RET_ERRNO | EPERM
                             : asks                                ? SECCOMP_RET_USER_NOTIF
                                                                   : SECCOMP_RET_ALLOW;
  struct sock_filter steps[1024] = {BPF_STMT(BPF_LD | BPF_W | BPF_ABS, 0)};
  unsigned short count = 1;
  for (size_t index = 0; index < sizeof allowed / sizeof *allowed; ++index) {
    steps[count++] = (struct sock_filter)BPF_JUMP(BPF_JMP | BPF_JEQ | BPF_K, allowed[index], 0, 1);
    steps[count++] = (struct sock_filter)BPF_STMT(BPF_RET | BPF_K, SECCOMP_RET_ALLOW);
  }
  steps[count++] = (struct sock_filter)BPF_STMT(BPF_RET | BPF_K, otherwise);
  const struct sock_fprog program = {count, steps};
  if (prctl(PR_SET_NO_NEW_PRIVS, 1, 0, 0, 0) != 0 ||
      syscall(SYS_seccomp, SECCOMP_SET_MODE_FILTER, asks ? SECCOMP_FILTER_FLAG_NEW_LISTENER : 0,
              &program) < 0) {
    abort();
  }
}
