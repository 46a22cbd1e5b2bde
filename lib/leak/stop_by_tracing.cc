// Stops the other threads with ptrace, which no signal mask keeps out.
#include <sys/uio.h>

#include "lib/base/call_filter.h"
#include "lib/base/cpu.h"
#include "lib/base/tracing.h"
#include "lib/leak/world.h"

namespace tally::leak {
namespace {

class Tracer {
 public:
  Tracer(World& world, const std::function<void()>& work) : world_(world), work_(work) {}

  void Run() {
    if (StopAll()) {
      begun = true;
      work_();
      finished = true;
    }
    for (const Stopped& thread : stopped_) Trace(PTRACE_DETACH, thread.tid, 0, thread.signal);
  }

  bool begun = false;
  bool finished = false;

 private:
  struct Stopped {
    pid_t tid;
    int signal;  // One that the thread was about to take, and must still get.
  };

  // Threads make threads, so it lists them until none is new.
  bool StopAll() {
    for (size_t first = 0;; first = known_.size()) {
      if (!world_.FindNewThreads(known_).empty()) return false;
      if (first == known_.size()) return true;
      const std::span fresh(known_.begin() + first, known_.end());
      size_t seized = 0;
      while (seized < fresh.size() && Seize(fresh[seized])) ++seized;
      bool all = seized == fresh.size();
      const int64_t deadline = Nanoseconds(CLOCK_MONOTONIC) + World::kPatience;
      for (const pid_t tid : fresh.first(seized)) all &= Await(tid, deadline);
      if (!all) return false;
    }
  }

  bool Seize(pid_t tid) {
    return (Trace(PTRACE_SEIZE, tid) && Trace(PTRACE_INTERRUPT, tid)) || world_.HasEnded(tid);
  }

  bool Await(pid_t tid, int64_t deadline) {
    int status = 0;
    while (!WaitForTask(tid, &status, WNOHANG)) {
      if (world_.HasEnded(tid)) return true;
      if (Nanoseconds(CLOCK_MONOTONIC) > deadline) return false;
      Nap();
    }
    if (!WIFSTOPPED(status)) return true;
    stopped_.Push({tid, status >> 16 == 0 ? WSTOPSIG(status) : 0});

    user_regs_struct general;
    std::byte vectors[4096];
    if (!ReadRegisters(tid, NT_PRSTATUS, {&general, sizeof general})) return false;
    ReadRegisters(tid, cpu::kVectorRegisterSet, {vectors, sizeof vectors});
    world_.threads.Push({tid, cpu::StackPointerIn(general) - cpu::kRedZone});
    return true;
  }

  bool ReadRegisters(pid_t tid, int set, iovec area) {
    if (!Trace(PTRACE_GETREGSET, tid, set, reinterpret_cast<uintptr_t>(&area))) return false;
    world_.AddRegisters({static_cast<const std::byte*>(area.iov_base), area.iov_len});
    return true;
  }

  World& world_;
  const std::function<void()>& work_;
  MappedVector<pid_t> known_;
  MappedVector<Stopped> stopped_;
};

}  // namespace

bool World::StopByTracing(const std::function<void()>& work, Problem& problem) {
  if (!MayCall(FilteredCall::kPtrace)) return false;
  Tracer tracer(*this, work);
  const auto run = [](void* untyped) {
    static_cast<Tracer*>(untyped)->Run();
    return 0;
  };
  RunAsTracer(run, &tracer);
  if (tracer.begun && !tracer.finished) problem = "the task that made the check was killed";
  return tracer.begun;
}

}  // namespace tally::leak
