// The heap profiler's counts for each stack and range of sizes: now, at the heap's peak, and in
// outline over time. Async-signal-safe.
//
// Threads are spread over stripes, each with its own lock and its own counts. A stripe reports
// to the process's totals only after so many bytes that the totals are off by well under 1%.
// The peak is not copied when it is reached: a count keeps its old value when it next changes.
#pragma once

#include <cstdint>

#include "lib/base/mapped_vector.h"
#include "lib/heap/profile_text.h"
#include "lib/heap/stack_table.h"

namespace tally::heap::ledger {

inline constexpr int64_t kNever = INT64_MAX;

// In bytes.
struct Totals {
  int64_t allocated = 0;
  int64_t freed = 0;

  int64_t in_use() const { return allocated - freed; }
};

// The values at which `ring` is to be called. A lone thread meets them exactly.
struct Alarms {
  int64_t allocated = kNever;
  int64_t freed = kNever;
  int64_t in_use = kNever;
  int64_t time = kNever;  // On CLOCK_MONOTONIC_COARSE, in nanoseconds.
};

// What its thread did between a block's allocation and its free.
enum class Life {
  kLong,       // It allocated another, or it is another thread that frees.
  kTemporary,  // It only freed others.
  kImmediate,  // Nothing. Such a block counts as temporary too.
};

// Starts from zero. `ring` runs inside malloc or free, with no lock held.
void Open(void (*ring)());
void Close();
void SetAlarms(const Alarms& alarms);

inline constinit Relaxed<bool> is_open;
inline bool IsOpen() { return is_open; }

// Each counts one block. False if there is no memory.
bool Add(StackId stack, size_t size);
bool Remove(StackId stack, size_t size, Life life);

// Takes bytes out of a block that had `size` at first. What is left is in so many more pieces.
bool Cut(StackId stack, size_t size, size_t bytes, int more_pieces);

// Brings the totals and the peak up to date.
Totals UpdateTotals();

// Changes whenever a new peak is reached.
uint64_t PeakNumber();

enum class Moment { kNow, kPeak };

// Only kNow has a history.
void Read(Moment moment, Contents& contents);

// The fork handlers. No lock is held across fork: the child frees them all, and starts a new peak
// and history.
void BeforeFork();
void AfterForkInParent();
void AfterForkInChild();

}  // namespace tally::heap::ledger
