#include "lib/leak/caller.h"

#include <unwind.h>

#include <cstdlib>

namespace tally::leak {
namespace {

constexpr int kMostFrames = 32;

struct Search {
  uintptr_t return_address = 0;
  uintptr_t callee = 0;
  bool after_callee = false;
  int frames = 0;
  Caller found;
};

// Unlike our own unwinder, libgcc's restores every register.
_Unwind_Reason_Code Visit(_Unwind_Context* frame, void* untyped_search) {
  Search& search = *static_cast<Search*>(untyped_search);
  const bool wanted = search.after_callee || _Unwind_GetIP(frame) == search.return_address;
  if (wanted) {
    search.found.sp = _Unwind_GetCFA(frame);
    for (size_t index = 0; index < search.found.registers.size(); ++index) {
      search.found.registers[index] = _Unwind_GetGR(frame, cpu::kPreservedRegisters[index]);
    }
  }
  search.after_callee = _Unwind_GetRegionStart(frame) == search.callee;
  return wanted || ++search.frames == kMostFrames ? _URC_END_OF_STACK : _URC_NO_REASON;
}

// If the frame is not found this one will do, at the cost of some stale slots.
[[gnu::noinline]] Caller Find(Search search) {
  ucontext_t here = {};
  getcontext(&here);
  search.found.sp = cpu::FromContext(here).sp;
  for (size_t index = 0; index < search.found.registers.size(); ++index) {
    search.found.registers[index] = cpu::RegisterOf(here, cpu::kPreservedRegisters[index]);
  }
  // libgcc aborts if it finds no unwind data, as after the destructors of a static program.
  if (_Unwind_FindEnclosingFunction(__builtin_return_address(0)) != nullptr) {
    _Unwind_Backtrace(Visit, &search);
  }
  return search.found;
}

}  // namespace

Caller Caller::ReturningTo(const void* address) {
  return Find({.return_address = reinterpret_cast<uintptr_t>(address), .found = {}});
}

Caller Caller::OfExit() {
  return Find({.callee = reinterpret_cast<uintptr_t>(&std::exit), .found = {}});
}

}  // namespace tally::leak
