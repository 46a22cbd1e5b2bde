// A running process, as its files under /proc show it. None of this disturbs it.
#pragma once

#include <sys/types.h>

#include <cstdint>
#include <optional>
#include <string>
#include <vector>

#include "tools/pprof/base/files.h"

namespace tally::launcher {

// The first page of a file under /proc, read anew. Empty if it cannot be read.
std::string ReadAgain(int descriptor);

class Target {
 public:
  // Fails if there is no such process. A thread's id stands for its process.
  explicit Target(pid_t id);

  pid_t pid() const { return pid_; }
  std::string PathOf(std::string_view name) const;

  // Nothing, with errno set, if it cannot be opened.
  std::optional<pprof::Descriptor> Open(const std::string& name) const;
  std::string Read(const std::string& name) const;  // As ReadAgain.

  // The name of a file such as `maps`, which is empty for a first thread that has ended.
  std::string LiveThreadsFile(std::string_view name) const;

  std::string ProgramName() const;
  std::vector<pid_t> Threads() const;
  bool HasEnded() const;
  int64_t CpuTime() const;  // -1 once it has ended.

  // As much as there is of these bytes.
  std::string ReadMemory(uint64_t address, size_t size) const;

  // What keeps us from its threads' registers and memory, and how to lift that. Empty if nothing.
  std::string ObstacleToTracing() const;
  std::optional<pid_t> Tracer() const;

 private:
  const pid_t pid_;
  const pprof::Descriptor folder_;  // It never comes to mean another process.
};

// The value of a kernel setting, such as kernel/perf_event_paranoid.
std::optional<int> KernelSetting(const std::string& name);

}  // namespace tally::launcher
