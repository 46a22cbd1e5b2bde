// gperftools' heap text, which doc/formats.md describes. Async-signal-safe.
#pragma once

#include <cstdint>
#include <span>
#include <string_view>

#include "lib/base/buffer.h"
#include "lib/base/mapped_vector.h"
#include "lib/heap/stack_table.h"

namespace tally::heap {

struct Counts {
  int64_t objects = 0;  // In use.
  int64_t bytes = 0;
  int64_t allocated_objects = 0;
  int64_t allocated_bytes = 0;

  // For blocks that are all in use.
  static Counts Live(int64_t objects, int64_t bytes) { return {objects, bytes, objects, bytes}; }

  void operator+=(const Counts& other) {
    objects += other.objects;
    bytes += other.bytes;
    allocated_objects += other.allocated_objects;
    allocated_bytes += other.allocated_bytes;
  }
};

struct Row {
  StackId stack;
  Counts counts;
};

// Appends a whole profile, and sorts the rows on the way. `unrecorded` is the number of
// allocations that they lack. False if memory ran out, here or for the rows.
bool AppendProfile(Buffer& out, std::string_view tag, MappedVector<Row>& rows,
                   uint64_t unrecorded = 0);

}  // namespace tally::heap
