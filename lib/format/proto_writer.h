#pragma once

#include "lib/base/buffer.h"
#include "lib/base/pointer_set.h"
#include "lib/base/region.h"
#include "lib/format/cpu_profile.h"

namespace tally {

// Writes profile.proto, by the rules of Parca and Pyroscope that doc/formats.md lists.
class ProtoWriter final : public ProfileWriter {
 public:
  ProtoWriter(Buffer& out, const CpuProfileHeader& header);
  ~ProtoWriter();

  void Add(const Row& row) override { rows_.Push(row); }
  void Add(const TimeSample& sample) override;
  void Add(const CallSample& sample) override;
  void Add(const PathSample& sample) override;
  void Add(const TimedSample& sample) override;
  void Add(const LockSample& sample) override;
  void Add(const TimelineDetail& detail) override;
  void Add(const TimelineLane& lane) override;
  void Add(const TimelineEvent& event) override;
  void AddLost(uint64_t count, std::string_view reason) override;

  // Returns the size, or 0 if memory ran out.
  size_t Finish();

 private:
  struct Location {
    uintptr_t address;
    uint64_t id;
    Location* next = nullptr;  // By id, in which order they are written.
    uint64_t function_id = 0;  // Of a row or the start of a Place, once that is written.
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
    uint64_t waits = 0;
    uint64_t delay_ns = 0;
    uint64_t blocking_ns = 0;
    uint64_t locks = 0;
  };

  // Its number in `table`, and whether it is new there.
  std::pair<uint64_t, bool> Intern(PointerSet<String>& table, std::string_view bytes);
  uint64_t IndexOf(std::string_view text);
  uint64_t IndexOfStack(const TimelineEvent& event);
  void AddNumbers(int field, std::initializer_list<std::pair<int, uint64_t>> numbers);
  Location* FindLocation(uintptr_t address) const;
  uint64_t LocationOf(uintptr_t address);
  void AddValueType(int field, std::string_view type, std::string_view unit);
  void AddLabel(std::string_view key, std::string_view text);
  void AddLabel(std::string_view key, uint64_t number);
  void EndSample(const Values& values, std::string_view thread);
  void AddRows();
  uint64_t AddFunction(const Place& place, uint64_t first_id);
  uint64_t FunctionOf(const Place& place);
  void AddMappingsAndLocations();

  Buffer& out_;
  const CpuProfileHeader& header_;
  Buffer message_;  // The message being put together.
  Buffer part_;     // A message or packed list within it.
  MappedVector<Row> rows_;
  Region region_;
  PointerSet<Location> locations_;
  Location* first_location_ = nullptr;
  Location** next_location_ = &first_location_;
  uint64_t function_count_ = 0;
  PointerSet<String> strings_;
  PointerSet<String> event_stacks_;  // As they are encoded.
  bool failed_ = false;
};

}  // namespace tally
