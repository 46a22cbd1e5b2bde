// The content of a CPU profile, as the writers of its two formats take it (doc/formats.md).
#pragma once

#include <cstdint>
#include <span>
#include <string_view>

#include "lib/base/thread_state.h"
#include "lib/format/timeline_events.h"

namespace tally {

// A deeper stack loses its outer frames.
inline constexpr size_t kMostFrames = 2048;

// A row for time that belongs to no function. Its stack is the one address.
struct Row {
  uintptr_t address;
  std::string_view name;
};

// The values that a profile has beside CPU time and calls.
struct ExtraValues {
  bool wall = false;
  bool wall_is_default = false;
  bool timed = false;
  bool paths = false;
  bool locks = false;
  bool only_locks = false;  // Then it has no CPU time and calls.
  bool timeline = false;
};

struct CpuProfileHeader {
  int64_t period_ns;
  int64_t start_time_ns;
  int64_t duration_ns;
  ExtraValues extra;
  bool needs_proto;  // Something in it has no place in the binary format.
};

struct TimeSample {
  std::span<const uintptr_t> stack;  // An instruction, then return addresses.
  std::string_view thread;
  uint64_t periods;
  uint64_t wall_ns;
  ThreadState state = ThreadState::kUnstated;
};

// One stack's part in the waits for one lock.
struct LockSample {
  std::span<const uintptr_t> stack;  // Return addresses.
  std::string_view thread;
  uintptr_t lock;  // 0 for all those beyond the limit.
  uint64_t waits = 0;
  uint64_t delay_ns = 0;
  uint64_t blocking_ns = 0;  // What others waited while this stack held it.
  bool is_origin = false;    // It was first taken here.
};

// Whether an inlined caller was ever seen on a shadow stack without its exit hook having run. Calls
// may then have been credited to it wrongly. The file has it as the label "doubt".
enum class Unreturned : uint8_t { kNever, kStillOpen, kAbandoned };

// A line of a function that a compiler plugin has named, since it may have no address.
struct Place {
  // In a call sample, a frame with this bit is the address of a Place that lasts for good.
  static constexpr uintptr_t kTag = uintptr_t{1} << 63;

  static const Place* In(uintptr_t frame) {
    return (frame & kTag) != 0 ? reinterpret_cast<const Place*>(frame - kTag) : nullptr;
  }
  uintptr_t AsFrame() const { return reinterpret_cast<uintptr_t>(this) + kTag; }

  const Place* start;  // Of its function. There is one for each, which is its own start.
  const char* symbol;
  const char* file;
  uint32_t line;
};

// In place of a caller that there was, and that cannot be named.
inline constexpr uintptr_t kUnknownCaller = 1;

struct CallSample {
  uintptr_t callee;
  uintptr_t caller;     // 0 if there is none, or debug data must tell.
  uintptr_t site;       // 0 if a plugin has counted it.
  uintptr_t call_site;  // 0 for fast counts.
  uintptr_t outer_site;
  Unreturned caller_unreturned;
  std::string_view thread;
  uint64_t calls;
  bool is_certain = false;  // The caller is right, and debug data can add only the line.
};

struct PathSample {
  std::span<const uintptr_t> functions;  // The callee first.
  std::string_view thread;
  uint64_t calls;
};

// The calls of one function that took about equally long.
struct TimedSample {
  uintptr_t function;
  std::string_view thread;
  uint64_t calls;
  uint64_t duration_ns;
  uint64_t elapsed_ns;  // These two are for all of the function's calls, and come in one sample.
  uint64_t longest_ns;
};

// Give it everything once. A format leaves out what it cannot hold. Async-signal-safe.
class ProfileWriter {
 public:
  virtual void Add(const Row&) {}
  virtual void Add(const TimeSample&) {}
  virtual void Add(const CallSample&) {}
  virtual void Add(const PathSample&) {}
  virtual void Add(const TimedSample&) {}
  virtual void Add(const LockSample&) {}
  virtual void Add(const TimelineDetail&) {}
  virtual void Add(const TimelineLane&) {}
  virtual void Add(const TimelineEvent&) {}
  virtual void AddLost(uint64_t /*count*/, std::string_view /*reason*/) {}

 protected:
  ~ProfileWriter() = default;
};

}  // namespace tally
