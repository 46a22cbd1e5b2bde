#include "tools/tallyprof/attach/trace_sampler.h"

#include <elf.h>
#include <sys/ptrace.h>
#include <sys/syscall.h>
#include <sys/uio.h>
#include <sys/wait.h>

#include <csignal>

#include "tools/pprof/base/error.h"

namespace tally::launcher {
namespace {

constexpr timespec kPause = {0, 1'000'000};
constexpr int kMostPauses = 50;

// A stop makes some calls fail with EINTR, such as epoll_wait, if they were just beginning. Each
// has then done nothing, but for these.
bool MayRestart(int64_t call) { return call >= 0 && call != SYS_close && call != SYS_connect; }

}  // namespace

TraceSampler::TraceSampler(const Target& target) : target_(target) {
  if (const std::string obstacle = target.ObstacleToTracing(); !obstacle.empty()) {
    pprof::Fail("{}", obstacle);
  }
  if (const auto tracer = target.Tracer()) pprof::Fail("process {} is tracing it already", *tracer);
  if (ptrace(PTRACE_SEIZE, 0, nullptr, nullptr) != 0 && errno != ESRCH) {
    pprof::Fail("a seccomp filter forbids ptrace: in a container, add CAP_SYS_PTRACE");
  }
}

void TraceSampler::Sample(pid_t tid, const std::function<void(const StackCopy&)>& on_sample) {
  if (ptrace(PTRACE_SEIZE, tid, nullptr, nullptr) != 0) return;
  ptrace(PTRACE_INTERRUPT, tid, nullptr, nullptr);
  sigset_t child;
  sigemptyset(&child);
  sigaddset(&child, SIGCHLD);
  StackCopy copy = {tid};
  for (int pauses = 0; !Release(tid, copy); ++pauses) {
    if (pauses == kMostPauses) return void(late_.insert(tid));
    sigtimedwait(&child, nullptr, &kPause);
    ReleaseLateThreads();
  }
  if (copy.registers[cpu::kPcRegister]) on_sample(copy);
}

void TraceSampler::ReleaseLateThreads() {
  StackCopy unused;
  std::erase_if(late_, [&](pid_t tid) { return Release(tid, unused); });
}

bool TraceSampler::Release(pid_t tid, StackCopy& copy) {
  // Taking the event would make the kernel forget the signal, should we be killed now.
  siginfo_t event = {};
  if (waitid(P_PID, tid, &event, WSTOPPED | WEXITED | WNOHANG | WNOWAIT | __WALL) != 0) return true;
  if (event.si_pid == 0) return false;
  if (event.si_code != CLD_TRAPPED) return waitpid(tid, nullptr, __WALL), true;

  user_regs_struct registers;
  iovec area = {&registers, sizeof registers};
  if (ptrace(PTRACE_GETREGSET, tid, NT_PRSTATUS, &area) == 0 && area.iov_len == sizeof registers) {
    if (MayRestart(InterruptedCall(registers).value_or(-1))) {
      RestartCall(registers);
      ptrace(PTRACE_SETREGSET, tid, NT_PRSTATUS, &area);
    }
    TakeRegisters(registers, copy);
    copy.bytes = bytes_ = target_.ReadMemory(copy.sp(), kStackBytes);
  }
  const long signal = event.si_status >> 8 == PTRACE_EVENT_STOP ? 0 : event.si_status;
  return ptrace(PTRACE_DETACH, tid, nullptr, signal) == 0;  // If not, it is being killed.
}

}  // namespace tally::launcher
