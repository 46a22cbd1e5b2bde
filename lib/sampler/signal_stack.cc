#include "lib/sampler/signal_stack.h"

#include "lib/base/scratch_mark.h"
#include "lib/base/signals.h"
#include "lib/base/touched_pages.h"

namespace tally {
namespace {

// Roomy, since the program's own SA_ONSTACK handlers run here too. Untouched pages cost nothing.
constexpr size_t kStackBytes = 256 << 10;

}  // namespace

void SignalStack::Install(const StateGuard& guard, ucontext_t* context) {
  stack_t stack;
  if (context != nullptr) {
    stack = context->uc_stack;
  } else {
    ExchangeKernelStack(nullptr, &stack);
  }
  if (stack.ss_size != 0) return;
  Thread* thread = Thread::Attach(guard);
  auto* own = thread != nullptr ? thread->GetOrMake<SignalStack>(guard) : nullptr;
  if (own == nullptr) return;
  if (own->start_ == nullptr) own->start_ = MapSparsePages(kStackBytes);
  if (own->start_ == nullptr) return;
  stack = {own->start_, 0, ScratchMark::Place(own->start_, kStackBytes)};
  if (context != nullptr) {
    context->uc_stack = stack;
  } else {
    ExchangeKernelStack(&stack, nullptr);
  }
}

bool SignalStack::IsOurs(const stack_t& stack) {
  const auto* own = Thread::Current() != nullptr ? Thread::Current()->Get<SignalStack>() : nullptr;
  return own != nullptr && stack.ss_size != 0 && stack.ss_sp == own->start_;
}

}  // namespace tally
