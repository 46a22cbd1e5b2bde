// The content of a CPU profile, and its two file formats (doc/formats.md). Async-signal-safe.
#pragma once

#include <cstdint>
#include <span>
#include <string_view>

#include "lib/base/pointer_set.h"
#include "lib/base/region.h"
#include "lib/format/buffer.h"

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

// Each writer is given everything once, then Finish().
class BinaryWriter {
 public:
  BinaryWriter(Buffer& out, const CpuProfileHeader& header);

  void Add(const TimeSample& sample);
  void AddLost(uint64_t count, std::string_view reason);

  // Returns the size without the text at the end.
  size_t Finish();

 private:
  void AppendWords(std::span<const uintptr_t> words);

  Buffer& out_;
  const CpuProfileHeader& header_;
  Buffer notes_;
};

class ProtoWriter {
 public:
  ProtoWriter(Buffer& out, const CpuProfileHeader& header);
  ~ProtoWriter();

  void Add(const TimeSample& sample);
  void Add(const CallSample& sample);
  void Add(const PathSample& sample);
  void Add(const TimedSample& sample);
  void AddLost(uint64_t count, std::string_view reason);

  // Returns the size, or 0 if memory ran out.
  size_t Finish();

 private:
  struct Location {
    uintptr_t address;
    uint64_t id;
    bool written;
  };
  struct String {
    std::string_view text;
    uint64_t index;
  };
  struct Values {
    uint64_t periods = 0;
    uint64_t calls = 0;
    uint64_t wall_ns = 0;
    uint64_t timed = 0;
    uint64_t elapsed_ns = 0;
    uint64_t path_calls = 0;
  };

  uint64_t IndexOf(std::string_view text);
  uint64_t LocationOf(uintptr_t address);
  void AddValueType(int field, std::string_view type, std::string_view unit);
  void AddLabel(std::string_view key, std::string_view text);
  void AddLabel(std::string_view key, uint64_t number);
  void EndSample(const Values& values, std::string_view thread);
  void AddRows();
  void AddMappingsAndLocations();

  Buffer& out_;
  const CpuProfileHeader& header_;
  Buffer message_;  // The message being put together.
  Buffer part_;     // A message or packed list within it.
  Region region_;
  PointerSet<Location> locations_;
  PointerSet<String> strings_;
  bool failed_ = false;
};

}  // namespace tally
