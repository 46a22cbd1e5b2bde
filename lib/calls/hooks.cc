#include "lib/calls/hooks.h"

#include <algorithm>

#include "lib/base/api.h"
#include "lib/calls/thread_calls.h"

// One section, so that a sample can be recognised by its address.
#define TALLY_HOOK [[gnu::section("tally_hooks"), gnu::noinline, gnu::aligned(64)]]

extern "C" [[gnu::visibility("hidden")]] const char __start_tally_hooks[], __stop_tally_hooks[];

namespace tally {
namespace {

// A frame this near to the top one is on the same stack: a signal frame alone is larger.
constexpr uintptr_t kIdleReach = 512;

// Calls within this distance are pushed without being counted.
constinit std::atomic<uintptr_t> uncounted_reach = 0;

TALLY_HOOK void EnterSlow(uintptr_t callee, uintptr_t call_site, uintptr_t site, uintptr_t sp) {
  const KeepErrno keep_errno;
  const Frame entering = {sp, callee, cpu::StripSignature(site), cpu::StripSignature(call_site)};
  ThreadCalls* calls = ThreadCalls::Attach();
  if (calls == nullptr) return totals::AddLost(totals::kNoMemory);
  calls->Enter(MachineFrames(Cursor(cpu::Here()), entering), entering);
}

TALLY_HOOK void ExitSlow(uintptr_t callee, uintptr_t call_site, uintptr_t site, uintptr_t sp) {
  const KeepErrno keep_errno;
  const Frame leaving = {sp, callee, cpu::StripSignature(site), cpu::StripSignature(call_site)};
  // A thread's first hook is an exit if it has resumed a fiber.
  if (ThreadCalls* calls = ThreadCalls::Attach()) {
    calls->stack.Pop(MachineFrames(Cursor(cpu::Here()), leaving), leaving);
  }
}

bool IsInHooks(uintptr_t address) {
  return address >= reinterpret_cast<uintptr_t>(__start_tally_hooks) &&
         address < reinterpret_cast<uintptr_t>(__stop_tally_hooks);
}

bool IsStubOfHook(uintptr_t pc) {
  constexpr size_t kStubBytes = 16;
  if (!IsReadable(pc, kStubBytes)) return false;
  const uintptr_t slot = cpu::JumpSlot(reinterpret_cast<const uint8_t*>(pc));
  return slot % sizeof slot == 0 && IsReadable(slot) &&
         IsInHooks(*reinterpret_cast<const uintptr_t*>(slot));
}

}  // namespace

void hooks::SetCounting(bool counting) { uncounted_reach = counting ? 0 : kIdleReach; }

bool hooks::IsOverhead(std::span<const uintptr_t> stack) {
  if (stack.empty() || !ThreadCalls::AnyAttached()) return false;
  const auto hook = std::find_if(stack.begin(), stack.end(), IsInHooks);
  if (hook == stack.end()) return IsStubOfHook(stack.front());
  return std::none_of(stack.begin(), hook, IsSignalReturn);  // Else a handler interrupted the hook.
}

}  // namespace tally

// These two run on every instrumented call: no lock, no system call, no allocation. Both read the
// top once and store it once, last, which is what lets a signal come at any instruction.

extern "C" TALLY_API TALLY_HOOK void __cyg_profile_func_enter(void* function, void* host_return) {
  using namespace tally;
  const auto callee = reinterpret_cast<uintptr_t>(function);
  const auto call_site = reinterpret_cast<uintptr_t>(host_return);
  const auto site = reinterpret_cast<uintptr_t>(__builtin_return_address(0));
  const auto sp = reinterpret_cast<uintptr_t>(__builtin_dwarf_cfa());
  ThreadCalls& calls = ThreadCalls::Current();
  Frame* top = calls.stack.top();
  if (ShadowStack::IsFull(top)) [[unlikely]] {
    return EnterSlow(callee, call_site, site, sp);
  }
  const uintptr_t distance = top->tagged_sp - sp;
  if (distance >= uncounted_reach.load(std::memory_order_relaxed)) [[likely]] {
    auto* counter = calls.table.Find({site, call_site, callee, top->callee, distance});
    if (counter == nullptr) [[unlikely]] {
      return EnterSlow(callee, call_site, site, sp);
    }
    cpu::Increment(counter->count);
  }
  top[1] = {sp, callee, site, call_site};
  calls.stack.set_top(top + 1);
}

extern "C" TALLY_API TALLY_HOOK void __cyg_profile_func_exit(void* function, void* host_return) {
  using namespace tally;
  const auto callee = reinterpret_cast<uintptr_t>(function);
  const auto call_site = reinterpret_cast<uintptr_t>(host_return);
  const auto site = reinterpret_cast<uintptr_t>(__builtin_return_address(0));
  const auto sp = reinterpret_cast<uintptr_t>(__builtin_dwarf_cfa());
  ShadowStack& stack = ThreadCalls::Current().stack;
  Frame* top = stack.top();
  if (top->callee == callee) [[likely]] {
    // In the second case the function jumped here after giving up its machine frame.
    if (top->tagged_sp == sp ||
        (site == top->call_site && top->tagged_sp < sp && sp <= top[-1].tagged_sp)) [[likely]] {
      return stack.set_top(top - 1);
    }
  }
  ExitSlow(callee, call_site, site, sp);
}

extern "C" TALLY_API size_t tallyprof_shadow_stack(uintptr_t* out, size_t capacity) {
  size_t depth = 0;
  for (const tally::Frame* frame = tally::ThreadCalls::Current().stack.top();
       !frame->is_sentinel() && depth < capacity; --frame) {
    if (frame->sp() != frame[-1].sp()) out[depth++] = frame->call_site;
  }
  return depth;
}
