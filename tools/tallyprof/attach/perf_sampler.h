// CPU samples of another process by perf_event_open. It is never stopped, and the kernel takes the
// events away when we end.
#pragma once

#include <functional>
#include <map>
#include <memory>
#include <vector>

#include "tools/tallyprof/attach/stack_copy.h"
#include "tools/tallyprof/attach/target.h"

namespace tally::launcher {

class PerfSampler {
 public:
  // Starts on all threads, and on those that they start. Fails with the reason and its remedy.
  PerfSampler(const Target& target, int64_t period_ns);
  ~PerfSampler();

  struct Reader {
    std::function<void(const StackCopy&)> on_sample;
    std::function<void()> on_new_code;
  };
  void Drain(const Reader& reader);

  uint64_t lost() const { return lost_; }

 private:
  class Ring;

  void Watch(pid_t tid);
  void ReadSample(std::string_view record, const Reader& reader);

  const pid_t pid_;
  const int64_t period_ns_;
  bool sees_kernel_ = true;
  std::vector<pprof::Descriptor> events_;
  std::map<int, std::unique_ptr<Ring>> rings_;  // By processor.

  // A thread that starts while we attach may inherit events and get its own. Only one set counts.
  std::map<uint64_t, pid_t> opened_on_;  // By the event's id.
  std::map<pid_t, pid_t> counted_by_;
  uint64_t lost_ = 0;
};

}  // namespace tally::launcher
