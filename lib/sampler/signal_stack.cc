#include "lib/sampler/signal_stack.h"

#include <sys/resource.h>

#include <algorithm>

#include "lib/base/scratch_mark.h"
#include "lib/base/signals.h"
#include "lib/base/sparse_pages.h"
#include "lib/process/signal_actions.h"

namespace tally {
namespace {

constexpr size_t kLeastBytes = 256 << 10;
constexpr size_t kMostBytes = 1 << 30;

constinit thread_local size_t thread_stack_bytes = 0;

size_t WantedBytes() {
  // Where address space is scarce, many large ones could keep the program from starting threads.
  const bool is_scarce = SoftLimit(RLIMIT_AS) != RLIM_INFINITY;
  if (is_scarce && thread_stack_bytes != 0 && !signal_actions::HasAlternateStackHandler()) {
    return kLeastBytes;
  }
  const size_t own = thread_stack_bytes != 0 ? thread_stack_bytes : SoftLimit(RLIMIT_STACK);
  const size_t most = is_scarce ? SoftLimit(RLIMIT_AS) / 16 : kMostBytes;
  return AlignUp(std::max(std::min(own, most), kLeastBytes), PageSize());
}

}  // namespace

void SignalStack::NoteThreadStack(size_t bytes) { thread_stack_bytes = bytes; }

void SignalStack::Install(const ThreadListGuard& guard, ucontext_t* context) {
  stack_t stack;
  if (context != nullptr) {
    stack = context->uc_stack;
  } else {
    ExchangeKernelStack(nullptr, &stack);
  }
  if (stack.ss_size != 0) return;
  Thread* thread = Thread::Attach(guard);
  auto* own = thread != nullptr ? thread->GetOrMake<SignalStack>(guard) : nullptr;
  if (own == nullptr || !(own->MakeRoom(WantedBytes()) || own->MakeRoom(kLeastBytes))) return;
  stack = {own->start_, 0, ScratchMark::Place(own->start_, own->bytes_)};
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

// The kernel lets no thread give up an alternate stack that it is running on, so the old is free.
bool SignalStack::MakeRoom(size_t bytes) {
  if (bytes <= bytes_) return true;
  void* larger = MapSparsePages(bytes);
  if (larger == nullptr) return false;
  if (start_ != nullptr) UnmapSparsePages(start_, bytes_);
  start_ = larger;
  bytes_ = bytes;
  return true;
}

}  // namespace tally
