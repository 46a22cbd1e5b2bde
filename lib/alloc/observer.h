// How the heap profiler, heap sampling and the leak checker see the allocator.
//
// An observer that is not set costs nothing: the fast paths are the same code in every library,
// and setting one closes them. Observers are called on the program's thread with none of the
// allocator's locks held. One that allocates is called again. They must keep errno.
//
// See also core.h (LockAllocator), front.h (for a debug layer) and extension.h.
#pragma once

#include <cstddef>
#include <cstdint>

#include "lib/alloc/request.h"

namespace tally::alloc {

// Each library defines this; no_tools.cc is the empty one. It runs once, before the first
// allocation is served, and so possibly before any constructor. Only allocations that come before
// libc has set `environ` (from .preinit_array) precede it. It may allocate. Fork handlers that it
// installs run outside the allocator's.
void StartHeapTools();

struct Block {
  void* start = nullptr;
  size_t size = 0;  // Usable bytes.

  // A word of side data for the call observer, and one for the sample observer. Each starts as
  // zero, and the allocator never touches it again: an observer clears it when the block is freed.
  // `note` is null where no observed block lies near, `sample_note` in a block that was not
  // sampled, and both if there was no memory for them.
  uint64_t* note = nullptr;
  uint64_t* sample_note = nullptr;
};

// An observed block exceeds the size asked for by less than this, so a note can hold the gap.
inline constexpr size_t kSlackEnd = size_t{1} << 17;

struct Allocation {
  const void* pointer;  // What the program gets: the block's start, but for a debug layer.
  size_t size;          // What the program asked for.
  const void* caller;   // The return address of malloc or new: a stack begins with this frame.
  Family family = Family::kMalloc;
};

// realloc is a free and then an allocation, even in place. Failed calls are not reported.
struct Observer {
  void (*allocated)(const Block& block, const Allocation& allocation);
  void (*freeing)(const Block& block, const void* pointer);  // Before the block can be reused.

  // For the call observer: follows `freeing`, unless realloc is keeping the contents in place.
  void (*discarding)(const Block& block, const void* pointer) = nullptr;
};

// Null turns an observer off; calls under way may still reach it.

// Sees every call of every thread from now on, frees of older blocks included.
void SetCallObserver(const Observer* observer);

// Sees the sampled blocks only. Nothing is sampled unless this is set and the gap is not 0.
// A block of s bytes is sampled with probability 1 - exp(-s / gap).
void SetSampleObserver(const Observer* observer);

// Starts as TCMALLOC_SAMPLE_PARAMETER, and is the property tcmalloc.sample_parameter.
size_t SampleGap();
void SetSampleGap(size_t bytes);

// Called at the end of an allocation for which the heap took `bytes` from the system.
void SetGrowthObserver(void (*grew)(size_t bytes, const void* caller));

// The block around any address, whether it is in use or free; its notes tell which. `start` is
// null if there is none. Takes no lock, so the block must be known to be in use, or else the
// allocator locked.
Block FindBlock(const void* address);

// These two need the allocator locked, and visit in no set order.

// Visits each block of which a note is not zero.
void ForEachNotedBlock(void (*visit)(const Block& block, void* context), void* context);

// Visits the heap, and everything else of the allocator's that may point into it.
void ForEachOwnRange(void (*visit)(const void* start, size_t bytes, void* context), void* context);

// For fronts. An allocation is TakeSample, AllocateBlock, ReportAllocation; a free is ReportFree,
// FreeBlock. The reports reach the observers and the MallocHook functions.

// Counts the bytes, and says whether this block is to be sampled.
bool TakeSample(size_t size);

// Makes the notes that the call observer will need for a new block. False if there is no memory.
bool PrepareToReport(const void* block);

// `pointer` may lie anywhere in the block, and is null if the allocation failed.
void ReportAllocation(const Allocation& allocation, bool sampled);
void ReportFree(const void* pointer, const void* caller);

// For a block that has been resized since FindBlock described it.
void ReportFree(const Block& block, const void* pointer, const void* caller);

// True while every call has to be reported.
bool IsEveryCallWatched();

// Opens or closes the fast paths, after a change in who is watching.
void UpdateFastPaths();

}  // namespace tally::alloc
