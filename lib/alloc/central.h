// The central store of small blocks, behind the threads' caches. Thread-safe.
//
// It is split into shards, and each thread draws from one, so threads seldom share a lock or a
// cache line. A span belongs to the shard that made it. For each class a shard has a stack of
// loose blocks, which takes and gives whole batches by copying pointers, and behind that its
// spans, whose bitmaps hand blocks out in address order. No free block is ever read or written.
#pragma once

#include <span>

#include "lib/alloc/span.h"

namespace tally::alloc::central {

// Sampled blocks have spans of their own, which the fast path of free() does not recognise.
inline constexpr size_t kSampledShard = 0;

// For threads without a cache.
inline constexpr size_t kFirstShard = 1;

// Chooses the least busy shard for a thread. Calls to these two must not overlap.
size_t JoinShard();
void LeaveShard(size_t shard);

// Fills the start of `blocks`, the one to use first coming last, and returns how many there are:
// at least one, unless there is no memory.
size_t Fetch(size_t shard, size_t size_class, std::span<void*> blocks);

// Takes blocks that some thread is likely to want soon. Overwrites `blocks`, as does Return.
void Pass(size_t size_class, std::span<void*> blocks);

// Takes blocks back into their spans.
void Return(size_t size_class, std::span<void*> blocks);

// Returns all loose blocks, and frees all empty spans.
void Drain();

// Gives the page heap the empty spans that the shards have kept, before it turns to new memory.
void FreeEmptySpans();

struct Totals {
  size_t loose = 0;  // Bytes in the stacks.
  size_t out = 0;    // Bytes in threads' caches or in use.
};
Totals GetTotals();

// No thread may join meanwhile, other than the caller.
void LockAll();
void UnlockAll();

}  // namespace tally::alloc::central
