#include "lib/calls/hooks.h"

#include <algorithm>

#include "lib/base/api.h"
#include "lib/base/cpu_marks.h"
#include "lib/calls/early_calls.h"
#include "lib/calls/losses.h"
#include "lib/calls/thread_calls.h"
#include "lib/calls/units.h"

// One section, so that a sample can be recognised by its address.
#define TALLY_HOOK [[gnu::section("tally_hooks"), gnu::noinline, gnu::aligned(64)]]

extern "C" [[gnu::visibility("hidden")]] const char __start_tally_hooks[], __stop_tally_hooks[];

namespace tally {
namespace {

// A frame this near to the top one is on the same stack: a signal frame alone is larger.
constexpr uintptr_t kIdleReach = 512;

// Calls within this distance are pushed without being counted.
constinit std::atomic<uintptr_t> uncounted_reach = 0;

// The fast paths would load this from the GOT anyway. It is 0 until TLS can be used, which saves
// them a flag: see early_calls.h.
constinit Relaxed<intptr_t> tls_offset;

Frame Describe(uintptr_t callee, uintptr_t call_site, uintptr_t site, uintptr_t sp) {
  return {sp, callee, cpu::StripSignature(site), cpu::StripSignature(call_site)};
}

TALLY_HOOK void EnterSlow(uintptr_t callee, uintptr_t call_site, uintptr_t site, uintptr_t sp) {
  const KeepErrno keep_errno;
  ThreadCalls* calls = ThreadCalls::Attach();
  if (calls == nullptr) return losses::Add(Loss::kNoMemory);
  const Frame entering = Describe(callee, call_site, site, sp);
  calls->Enter(cpu::Here(), entering);
}

// A thread's first hook is an exit if it has resumed a fiber.
TALLY_HOOK void ExitSlow(uintptr_t callee, uintptr_t call_site, uintptr_t site, uintptr_t sp) {
  const KeepErrno keep_errno;
  ThreadCalls* calls = ThreadCalls::Attach();
  const Frame leaving = Describe(callee, call_site, site, sp);
  if (calls != nullptr) calls->Exit(cpu::Here(), leaving);
}

[[gnu::always_inline]] inline Frame& Fill(Frame& frame, uintptr_t callee, uintptr_t call_site,
                                          uintptr_t site, uintptr_t sp) {
  frame.tagged_sp = sp;
  frame.callee = callee;
  frame.site = site;
  frame.call_site = call_site;
  return frame;
}

// The two fast paths run on every instrumented call: no lock, no system call, no allocation. Each
// reads the top once and stores it once, last, which is what lets a signal come at any instruction.
// They return false, having changed nothing, if they cannot prove the top frame right.

template <bool kPaths, bool kTiming>
[[gnu::always_inline]] inline bool TryEnter(ThreadCalls& calls, uintptr_t callee,
                                            uintptr_t call_site, uintptr_t site, uintptr_t sp) {
  Frame* top = calls.stack.top();
  if (ShadowStack::IsFull(top)) [[unlikely]] {
    return false;
  }
  const uintptr_t distance = top->tagged_sp - sp;
  DirectCalls::Entry* counter = nullptr;
  if (kPaths || kTiming || distance >= uncounted_reach.load(std::memory_order_relaxed)) [[likely]] {
    counter = calls.direct.Find({site, call_site, callee, top->callee, distance});
    if (counter == nullptr) [[unlikely]] {
      return false;
    }
    cpu::Add(counter->value, 1);
  }
  Frame& frame = Fill(top[1], callee, call_site, site, sp);
  if constexpr (kPaths) frame.path = calls.paths.Count(top->path, counter->info->edge.callee);
  if constexpr (kPaths && !kTiming) calls.AddPathCounter(*counter, top->path, frame.path);
  if constexpr (kTiming) calls.timing.Begin(frame, counter->info->durations);
  calls.stack.set_top(&frame);
  return true;
}

template <bool kTiming>
[[gnu::always_inline]] inline bool TryExit(ThreadCalls& calls, uintptr_t callee, uintptr_t site,
                                           uintptr_t sp) {
  Frame* top = calls.stack.top();
  if (!IsEndOf(top, callee, site, sp)) [[unlikely]] {
    return false;
  }
  if constexpr (kTiming) calls.timing.End(*top, top[-1]);
  calls.stack.set_top(top - 1);
  return true;
}

template <bool kPaths, bool kTiming>
[[gnu::always_inline]] inline void EnterInDetail(uintptr_t callee, uintptr_t call_site,
                                                 uintptr_t site, uintptr_t sp) {
  if (!TryEnter<kPaths, kTiming>(ThreadCalls::Own(), callee, call_site, site, sp)) {
    EnterSlow(callee, call_site, site, sp);
  }
}

TALLY_HOOK void EnterWithNewPath(uintptr_t callee, uintptr_t call_site, uintptr_t site,
                                 uintptr_t sp) {
  EnterInDetail<true, false>(callee, call_site, site, sp);
}

[[gnu::always_inline]] inline void EnterWithPath(uintptr_t callee, uintptr_t call_site,
                                                 uintptr_t site, uintptr_t sp) {
  ThreadCalls& calls = ThreadCalls::Own();
  Frame* top = calls.stack.top();
  auto* counter = calls.on_paths.Find({site, call_site, callee, top->path, top->tagged_sp - sp});
  if (counter == nullptr || ShadowStack::IsFull(top)) [[unlikely]] {
    return EnterWithNewPath(callee, call_site, site, sp);
  }
  cpu::Add(counter->value, 1);
  Fill(top[1], callee, call_site, site, sp).path = PathTable::Extend(top->path, callee);
  calls.stack.set_top(top + 1);
}

TALLY_HOOK void EnterTimed(uintptr_t callee, uintptr_t call_site, uintptr_t site, uintptr_t sp) {
  if (ThreadCalls::Own().details.paths)
    return EnterInDetail<true, true>(callee, call_site, site, sp);
  EnterInDetail<false, true>(callee, call_site, site, sp);
}

TALLY_HOOK void EnterOtherwise(uintptr_t callee, uintptr_t call_site, uintptr_t site,
                               uintptr_t sp) {
  const Details& details = ThreadCalls::Own().details;
  if (details.timing) return EnterTimed(callee, call_site, site, sp);
  if (details.paths) return EnterWithPath(callee, call_site, site, sp);
  EnterSlow(callee, call_site, site, sp);
}

// Out of line, or the compiler might use TLS before the test for it.
TALLY_HOOK void EnterAtLast(uintptr_t callee, uintptr_t call_site, uintptr_t site, uintptr_t sp) {
  tls_offset = ThreadCalls::TlsOffset();
  EnterOtherwise(callee, call_site, site, sp);
}

TALLY_HOOK void EnterAtStart(uintptr_t callee, uintptr_t call_site, uintptr_t site, uintptr_t sp) {
  if (early_calls::CheckIfOver()) return EnterAtLast(callee, call_site, site, sp);
  early_calls::Enter(Describe(callee, call_site, site, sp));
}

TALLY_HOOK void ExitOtherwise(uintptr_t callee, uintptr_t call_site, uintptr_t site, uintptr_t sp) {
  if (ThreadCalls::Own().details.timing && TryExit<true>(ThreadCalls::Own(), callee, site, sp))
    return;
  ExitSlow(callee, call_site, site, sp);
}

bool IsInHooks(uintptr_t address) {
  return address >= reinterpret_cast<uintptr_t>(__start_tally_hooks) &&
         address < reinterpret_cast<uintptr_t>(__stop_tally_hooks);
}

bool IsStubOfHook(uintptr_t pc) {
  constexpr size_t kStubBytes = 16;
  if (!IsReadable(pc, kStubBytes)) return false;
  if (pc % PageSize() >= cpu::kMarkBytes && cpu::IsOnWayToEntryMiss(pc)) return true;
  const uintptr_t slot = cpu::JumpSlot(reinterpret_cast<const uint8_t*>(pc));
  return slot % sizeof slot == 0 && IsReadable(slot) &&
         IsInHooks(*reinterpret_cast<const uintptr_t*>(slot));
}

}  // namespace

void hooks::SetCounting(bool counting) { uncounted_reach = counting ? 0 : kIdleReach; }

TALLY_HOOK void hooks::NoteJump(const cpu::Registers& target) {
  const KeepErrno keep_errno;
  ThreadCalls& calls = ThreadCalls::Own();
  if (calls.attached()) calls.Jump(target);
}

bool hooks::IsOverhead(std::span<const uintptr_t> stack) {
  if (stack.empty() || !(ThreadCalls::AnyAttached() || plugin::FirstUnit() != nullptr))
    return false;
  const auto hook = std::find_if(stack.begin(), stack.end(), IsInHooks);
  if (hook == stack.end()) return IsStubOfHook(stack.front());
  return std::none_of(stack.begin(), hook, IsSignalReturn);  // Else a handler interrupted the hook.
}

}  // namespace tally

using namespace tally;

extern "C" TALLY_HOOK TALLY_API void __cyg_profile_func_enter(void* function, void* host_return) {
  const auto callee = reinterpret_cast<uintptr_t>(function);
  const auto call_site = reinterpret_cast<uintptr_t>(host_return);
  const auto site = reinterpret_cast<uintptr_t>(__builtin_return_address(0));
  const uintptr_t sp = cpu::CallerStackPointer();
  const intptr_t tls = tls_offset;
  if (tls == 0) [[unlikely]] {
    return EnterAtStart(callee, call_site, site, sp);
  }
  if (TryEnter<false, false>(ThreadCalls::ForPlainEnter(tls), callee, call_site, site, sp)) return;
  EnterOtherwise(callee, call_site, site, sp);
}

extern "C" TALLY_HOOK TALLY_API void __cyg_profile_func_exit(void* function, void* host_return) {
  const auto callee = reinterpret_cast<uintptr_t>(function);
  const auto call_site = reinterpret_cast<uintptr_t>(host_return);
  const auto site = reinterpret_cast<uintptr_t>(__builtin_return_address(0));
  const uintptr_t sp = cpu::CallerStackPointer();
  const intptr_t tls = tls_offset;
  if (tls == 0) [[unlikely]] {
    return early_calls::Exit();
  }
  if (TryExit<false>(ThreadCalls::ForPlainExit(tls), callee, site, sp)) return;
  ExitOtherwise(callee, call_site, site, sp);
}

extern "C" TALLY_API size_t tallyprof_shadow_stack(uintptr_t* out, size_t capacity) {
  size_t depth = 0;
  for (const Frame* frame = ThreadCalls::Own().stack.top();
       !frame->is_sentinel() && depth < capacity; --frame) {
    if (frame->sp() != frame[-1].sp()) out[depth++] = frame->call_site;
  }
  return depth;
}
