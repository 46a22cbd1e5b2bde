// The two profiles that MallocExtension gives: sampled live blocks, and the heap's growth.
#pragma once

namespace tally::heap {

// Call it once, before the first allocation is served.
void InitializeSampling();

}  // namespace tally::heap
