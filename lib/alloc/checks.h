// What MallocExtension's Verify functions ask of the front. Only a debug front can tell anything.
#pragma once

#include "lib/alloc/request.h"

namespace tally::alloc::front {

// Aborts with a report unless `pointer` is a whole block in use, made by this family.
void CheckBlock(const void* pointer, Family family);

// Aborts likewise if any block in use is damaged, and gives the size of each to `visit`.
void CheckAllBlocks(void (*visit)(size_t size, void* context), void* context);

}  // namespace tally::alloc::front
