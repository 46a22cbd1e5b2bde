#include "lib/calls/dispatch.h"

#include "lib/base/cpu.h"
#include "lib/base/readable.h"
#include "lib/unwind/frame_entries.h"

namespace tally {

// An import's slot leads to another module or, until it is bound, into the middle of the PLT.
uintptr_t BehindDispatchStub(uintptr_t function) {
  constexpr size_t kStubBytes = 16;
  const Module* module = FindModule(function);
  if (module == nullptr || module != FirstModule() || !IsReadable(function, kStubBytes)) {
    return function;
  }
  const uintptr_t slot = cpu::JumpSlot(reinterpret_cast<const uint8_t*>(function));
  if (slot == 0 || !IsReadable(slot)) return function;
  const uintptr_t target = *reinterpret_cast<const uintptr_t*>(slot);
  const auto description = dwarf::FindDescription(*module, target);
  return description && description->start == target ? target : function;
}

}  // namespace tally
