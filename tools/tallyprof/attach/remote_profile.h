// The profile of another process, as it grows.
#pragma once

#include <chrono>
#include <map>

#include "lib/base/thread_state.h"
#include "tools/tallyprof/attach/unwinder.h"

namespace tally::launcher {

class RemoteProfile {
 public:
  using Locations = std::vector<pprof::Index>;

  RemoteProfile(const Target& target, int64_t period_ns, bool has_wall_time);

  // The list of its code is read again before the next stack.
  void NoteNewCode() { has_new_code_ = true; }

  // `is_in_condition_wait`, if given, gets whether the stack shows that.
  Locations Unwind(const StackCopy& copy, bool* is_in_condition_wait = nullptr);
  Locations Row(std::string_view name);

  void AddCpuTime(const Locations& stack, const std::string& thread, int64_t periods);
  void AddWallTime(const Locations& stack, const std::string& thread, ThreadState state,
                   int64_t nanoseconds);

  // As symbolized profile.proto. `cpu_time_ns` is all that the process has used meanwhile.
  std::string Finish(int64_t cpu_time_ns, uint64_t lost_samples);

 private:
  using Clock = std::chrono::steady_clock;

  void RefreshCode();
  pprof::Index LocationOf(uint64_t address);
  pprof::Index FunctionNamed(std::string_view symbol);
  int64_t* ValuesOf(const Locations& stack, const std::string& thread, ThreadState state);

  const Target& target_;
  const bool has_wall_time_;
  const Clock::time_point start_ = Clock::now();
  pprof::Profile profile_;
  CodeMap code_;
  std::optional<Unwinder> unwinder_;
  bool has_new_code_ = false;
  Clock::time_point next_refresh_;

  std::map<std::pair<pprof::Index, uint64_t>, pprof::Index> locations_;  // By mapping and address.
  std::map<std::string, pprof::Index, std::less<>> functions_;
  std::map<std::pair<pprof::Index, Locations>, size_t> samples_;  // By labels and stack.
  int64_t periods_ = 0;
  int64_t cut_stacks_ = 0;
};

}  // namespace tally::launcher
