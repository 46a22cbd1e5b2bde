// Samples of another process by ptrace, where perf_event_open is forbidden.
//
// Only a thread that is running is stopped, and it is traced only for that moment. If we end
// meanwhile, the kernel lets it go on, with any signal that it was about to get.
#pragma once

#include <functional>
#include <set>

#include "tools/tallyprof/attach/stack_copy.h"
#include "tools/tallyprof/attach/target.h"

namespace tally::launcher {

// For one thread of ours, which has SIGCHLD blocked, and should end soon after its last call.
class TraceSampler {
 public:
  // Fails with the reason and its remedy.
  explicit TraceSampler(const Target& target);

  // Calls `on_sample` once the thread is running again, unless it could not be stopped.
  void Sample(pid_t tid, const std::function<void(const StackCopy&)>& on_sample);

  // Lets go of the threads that were too slow to stop, and have done so since.
  void ReleaseLateThreads();

 private:
  // False if it has neither stopped nor ended yet. `copy` gets no registers if it has ended.
  bool Release(pid_t tid, StackCopy& copy);

  const Target& target_;
  std::set<pid_t> late_;
  std::string bytes_;
};

}  // namespace tally::launcher
