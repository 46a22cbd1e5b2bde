// Starts and ends the heap tools, in the libraries that hold them.
#include "lib/alloc/observer.h"
#include "lib/heap/profiler.h"
#include "lib/heap/sampling.h"
#include "lib/leak/lifecycle.h"
#include "lib/unwind/stack_trace.h"

extern "C" int __cxa_atexit(void (*function)(void*), void* argument, void* library);

namespace tally {
namespace {

void AtExit(void*) {
  heap::FinishProfile();
  leak::CheckAtExit();
}

// After the allocator's constructor.
[[gnu::constructor(102)]] void AtLoad() { leak::FinishInitialization(); }

// An exit handler that is added now runs after the destructors of every library.
[[gnu::destructor]] void AtUnload() {
  if (__cxa_atexit(AtExit, nullptr, nullptr) != 0) AtExit(nullptr);
}

}  // namespace

void alloc::StartHeapTools() {
  ChooseStackMethod();
  heap::InitializeSampling();
  leak::Initialize();
  heap::InitializeProfiler();
}

}  // namespace tally
