#pragma once

#include "lib/base/lock.h"
#include "lib/profiler/output_file.h"
#include "lib/profiler/settings.h"
#include "lib/sampler/sampler.h"

namespace tally {

// The running profile, if there is one. Async-signal-safe.
//
// Holding a Session holds its lock, which is taken before the state lock.
class Session {
 public:
  // Whether it is worth taking the lock.
  static bool MayBeRunning();

  static void Configure(const Settings& settings);
  static const Settings& settings();

  Session();

  // False if a profile is running already or, with errno set, if the file cannot be created.
  bool Start(std::string_view name, bool add_pid, const sampler::Filter& filter);

  // Each does nothing if no profile is running.
  void Stop();
  void Flush();
  void WriteBeforeExec();

  // In the child of a fork: goes on in a file of its own, with none of the parent's work.
  void RestartInChild();

  bool running() const;
  std::string_view name() const;
  int64_t start_time_ns() const;

 private:
  bool OpenOutput(bool add_pid);
  void StartMeasuring();
  void Write(bool summarize);

  SignalSafeLock::Guard guard_;
};

}  // namespace tally
