// Large mappings of which little is used. They never get huge pages, and mlockall leaves them out.
// Async-signal-safe.
#pragma once

#include "lib/base/memory.h"

namespace tally {

// As MapPages.
void* MapSparsePages(size_t bytes, int extra_flags = 0, uintptr_t wish = 0);

// All or a part of one mapping.
void UnmapSparsePages(void* start, size_t bytes);

// As mlockall.
int LockAllButSparsePages(int flags);

}  // namespace tally
