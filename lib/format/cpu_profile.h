// The content of a CPU profile, as the writers of its two formats take it (doc/formats.md).
#pragma once

#include <cstdint>
#include <span>
#include <string_view>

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
};

struct CpuProfileHeader {
  int64_t period_ns;
  int64_t start_time_ns;
  int64_t duration_ns;
  std::span<const Row> rows;
  ExtraValues extra;
};

struct TimeSample {
  std::span<const uintptr_t> stack;  // An instruction, then return addresses.
  std::string_view thread;
  uint64_t periods;
  uint64_t wall_ns;
};

enum class Doubt : uint8_t { kNone, kOpen, kAbandoned };

struct CallSample {
  uintptr_t callee;
  uintptr_t caller;     // 0 if unknown.
  uintptr_t site;       // 0 if debug data has nothing to add.
  uintptr_t call_site;  // 0 for fast counts.
  uintptr_t outer_site;
  Doubt doubt;
  std::string_view thread;
  uint64_t calls;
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

}  // namespace tally
