#include "lib/base/spare_stack.h"

#include <ucontext.h>

#include "lib/base/memory.h"
#include "lib/base/memory_reserve.h"

namespace tally {

void RunOnSpareStack(void (*function)()) {
  struct Spare {
    char stack[kSpareStackBytes];
    ucontext_t caller;
    ucontext_t callee;
  };
  const memory_reserve::Access reserve;
  auto* const spare = static_cast<Spare*>(MapPages(sizeof(Spare)));
  if (spare == nullptr) return function();
  getcontext(&spare->callee);
  spare->callee.uc_stack = {spare->stack, 0, sizeof spare->stack};
  spare->callee.uc_link = &spare->caller;
  makecontext(&spare->callee, function, 0);
  swapcontext(&spare->caller, &spare->callee);
  UnmapPages(spare, sizeof(Spare));
}

}  // namespace tally
