// gperftools' heap text, which doc/formats.md describes. Async-signal-safe.
#pragma once

#include <cstdint>
#include <optional>
#include <string_view>

#include "lib/base/buffer.h"
#include "lib/base/mapped_vector.h"
#include "lib/heap/history.h"
#include "lib/heap/stack_table.h"

namespace tally::heap {

struct Counts {
  int64_t objects = 0;  // In use.
  int64_t bytes = 0;
  int64_t allocated_objects = 0;
  int64_t allocated_bytes = 0;
  int64_t temporary_objects = 0;  // See ledger::Life.
  int64_t immediate_objects = 0;

  // For blocks that are all in use.
  static Counts Live(int64_t objects, int64_t bytes) { return {objects, bytes, objects, bytes}; }

  void operator+=(const Counts& other) {
    objects += other.objects;
    bytes += other.bytes;
    allocated_objects += other.allocated_objects;
    allocated_bytes += other.allocated_bytes;
    temporary_objects += other.temporary_objects;
    immediate_objects += other.immediate_objects;
  }
};

struct Row {
  StackId stack;
  Counts counts;
  int size_range = 0;  // If it is known.
};

struct Contents {
  MappedVector<Row> rows;
  bool has_sizes = false;  // The blocks of a row are all in one range of sizes.
  bool has_temporaries = false;
  uint64_t unrecorded = 0;  // Allocations that the rows lack.
  MappedVector<Snapshot> history;
  std::optional<Snapshot> peak;
};

// Appends a whole profile, and sorts the rows on the way. False if memory ran out, here or for the
// contents.
bool AppendProfile(Buffer& out, std::string_view tag, Contents& contents);

}  // namespace tally::heap
