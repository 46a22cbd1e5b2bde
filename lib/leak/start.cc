// Starts and ends the heap tools, in the libraries that hold them.
#include "lib/alloc/observer.h"
#include "lib/base/endings.h"
#include "lib/heap/profiler.h"
#include "lib/heap/sampling.h"
#include "lib/leak/lifecycle.h"
#include "lib/unwind/stack_trace.h"

namespace tally {
namespace {

void AtExit(void*) {
  heap::FinishProfile();
  leak::CheckAtExit();
}

// After the allocator's constructor.
[[gnu::constructor(102)]] void AtLoad() { leak::FinishInitialization(); }

[[gnu::destructor]] void AtUnload() { RunAfterAllDestructors(AtExit); }

}  // namespace

void alloc::StartHeapTools() {
  ChooseStackMethod();
  heap::InitializeSampling();
  leak::Initialize();
  heap::InitializeProfiler();
}

}  // namespace tally
