#include "lib/base/spare_stack.h"

#include "lib/base/memory.h"
#include "lib/base/memory_reserve.h"

namespace tally {

void Detour::Run(void (*function)(), std::span<char> stack) {
  getcontext(&target);
  target.uc_stack = {stack.data(), 0, stack.size()};
  target.uc_link = &origin;
  makecontext(&target, function, 0);
  swapcontext(&origin, &target);
}

void RunOnSpareStack(void (*function)()) {
  struct Spare {
    char stack[kSpareStackBytes];
    Detour detour;
  };
  const memory_reserve::Access reserve;
  auto* const spare = static_cast<Spare*>(MapPages(sizeof(Spare)));
  if (spare == nullptr) return function();
  spare->detour.Run(function, spare->stack);
  UnmapPages(spare, sizeof(Spare));
}

}  // namespace tally
