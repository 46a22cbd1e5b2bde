// The wrappers of mmap, munmap, mremap and sbrk, for mappings.h.
#pragma once

namespace tally::heap {

// Finds the next definitions. Until then the wrappers go straight to the kernel, since the loader
// may allocate, and another malloc may be starting up in the call.
void PrepareMappingWrappers();

}  // namespace tally::heap
