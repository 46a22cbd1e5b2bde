// Memory for the allocator's own records, kept apart from the program's blocks. Thread-safe.
#pragma once

#include <cstddef>

#include "lib/alloc/heap_lock.h"

namespace tally::alloc::metadata {

// Zeroed, aligned to a cache line, and never freed. Null if the system has no memory.
void* AllocateForever(size_t bytes);

// For arrays that come and go, of up to 128 KiB. The contents are arbitrary.
void* Allocate(size_t bytes);
void Free(void* array, size_t bytes);

size_t BytesHandedOut();

// The caller holds the lock.
void ForEachMapping(void (*visit)(const void* start, size_t bytes, void* context), void* context);

HeapLock& Lock();

}  // namespace tally::alloc::metadata
