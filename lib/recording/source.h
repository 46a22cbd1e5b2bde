#pragma once

#include "lib/base/threads.h"
#include "lib/format/cpu_profile.h"
#include "lib/recording/settings.h"

namespace tally {

// One kind of data in a profile. Each thread records into buffers of its own, and the source holds
// the totals that have been taken from them. lib/profiler/sources.cc lists the sources.
//
// All but Initialize are async-signal-safe. They are called under the recording's lock, which no
// thread needs in order to record, unless they say otherwise.
class Source {
 public:
  // Once, at start-up, whether or not a profile will run.
  virtual void Initialize(const Settings&) {}

  virtual void Start(const Settings&) {}

  // Drops the totals. It may come without a Start.
  virtual void Stop() {}

  // In the child of a fork, which is to have none of the parent's work. Start or Stop follows.
  virtual void ForgetParent() {}

  // Moves what the threads have recorded into the totals, and holds none of them up for long.
  virtual void Collect() {}

  // These three see only what has been collected.
  virtual bool HasData() const { return false; }
  virtual void Describe(CpuProfileHeader&) const {}
  virtual void WriteTo(ProfileWriter&) const {}

  // The sampling periods so far. Without the lock.
  virtual uint64_t Periods() const { return 0; }

  // How often a thread of ours is to call Poll; 0 for never. Without the lock.
  virtual int64_t PollPeriod(const Settings&) const { return 0; }
  virtual void Poll() {}

  // For the calling thread, without the lock, and also while no profile runs. After a pause no
  // signal of ours may come to it, until it starts again.
  virtual void OnThreadStart(const ThreadListGuard&) {}
  virtual void PauseThread(const ThreadListGuard&) {}

 protected:
  ~Source() = default;
};

}  // namespace tally
