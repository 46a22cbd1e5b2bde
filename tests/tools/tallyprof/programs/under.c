// under RULE COMMAND...: runs the command under one rule.
//   traceable   any process of the user's may trace it, whatever Yama says
//   usual       none
//   no-perf     perf_event_open is forbidden, as in many containers
//   no-tracing  so is ptrace
#include <errno.h>
#include <linux/filter.h>
#include <linux/seccomp.h>
#include <string.h>
#include <sys/prctl.h>
#include <sys/syscall.h>
#include <unistd.h>

static void forbid(unsigned call) {
  struct sock_filter steps[] = {BPF_STMT(BPF_LD | BPF_W | BPF_ABS, 0),
                                BPF_JUMP(BPF_JMP | BPF_JEQ | BPF_K, call, 0, 1),
                                BPF_STMT(BPF_RET | BPF_K, SECCOMP_RET_ERRNO | EPERM),
                                BPF_STMT(BPF_RET | BPF_K, SECCOMP_RET_ALLOW)};
  const struct sock_fprog filter = {sizeof steps / sizeof *steps, steps};
  prctl(PR_SET_NO_NEW_PRIVS, 1, 0, 0, 0);
  if (prctl(PR_SET_SECCOMP, SECCOMP_MODE_FILTER, &filter) != 0) _exit(99);
}

int main(int count, char** words) {
  if (count < 3) return 99;
  if (!strcmp(words[1], "traceable")) prctl(PR_SET_PTRACER, PR_SET_PTRACER_ANY);
  if (!strncmp(words[1], "no-", 3)) forbid(SYS_perf_event_open);
  if (!strcmp(words[1], "no-tracing")) forbid(SYS_ptrace);
  return execvp(words[2], words + 2);
}
