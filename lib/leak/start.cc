// Starts and ends the heap tools, in the libraries that hold them.
#include "lib/alloc/observer.h"
#include "lib/base/endings.h"
#include "lib/heap/profiler.h"
#include "lib/heap/sampling.h"
#include "lib/heap/wrap_mapping.h"
#include "lib/leak/lifecycle.h"
#include "lib/process/wrapper.h"
#include "lib/unwind/stack_trace.h"

namespace tally {
namespace {

// After the allocator's constructor.
[[gnu::constructor(102)]] void AtLoad() {
  PrepareActionWrappers();
  PrepareExecWrappers();
  PrepareUserWrappers();
  heap::PrepareMappingWrappers();
  heap::FinishInitialization();
  leak::FinishInitialization();
}

}  // namespace

void alloc::StartHeapTools() {
  ChooseStackMethod();
  heap::InitializeSampling();
  leak::Initialize();
  heap::InitializeProfiler();
  WatchEndings(EndingParty::kLeakChecker, [](Ending ending) {
    if (ending == Ending::kExit) leak::CheckAtExit();
  });
}

}  // namespace tally
