#include "lib/calls/early_calls.h"

#include <unistd.h>

#include "lib/base/cpu.h"
#include "lib/base/modules.h"
#include "lib/base/threads.h"
#include "lib/calls/details.h"
#include "lib/calls/losses.h"

namespace tally::early_calls {
namespace {

constexpr size_t kMostEdges = 4096;
constexpr size_t kMostCallers = 256;

struct Counter {
  uintptr_t callee;
  uintptr_t caller;
  uintptr_t site;
  uintptr_t call_site;
  Edge::Kind kind;
  uint64_t calls;
};

constinit bool are_over = false;
constinit Counter counters[kMostEdges] = {};
constinit size_t counters_used = 0;
constinit uint64_t uncounted = 0;
constinit uintptr_t callers[kMostCallers] = {};
constinit size_t depth = 0;

// Each has its first value only once the loader has done that part of its work.
constinit const volatile void* volatile relocated_pointer = &relocated_pointer;
constexpr uint64_t kMark = 0x7a11'9b0f'7a11'9b0f;
constinit thread_local volatile uint64_t mark_in_tls = kMark;

// Out of line, or the compiler might read the thread pointer before the test for one.
[[gnu::noinline]] bool HasTls() { return mark_in_tls == kMark; }

void Count(uintptr_t callee, uintptr_t caller, uintptr_t site, uintptr_t call_site,
           Edge::Kind kind) {
  Counter* counter = counters;
  for (; counter != counters + counters_used; ++counter) {
    if (counter->callee == callee && counter->caller == caller && counter->site == site &&
        counter->call_site == call_site) {
      break;
    }
  }
  if (counter == counters + kMostEdges) {
    ++uncounted;
    return;
  }
  if (counter->calls++ != 0) return;
  *counter = {callee, caller, site, call_site, kind, 1};
  ++counters_used;
}

}  // namespace

// glibc sets `environ` in its own constructor, which runs before any other.
bool CheckIfOver() {
  if (are_over) return true;
  if (relocated_pointer != &relocated_pointer) return false;
  std::atomic_signal_fence(std::memory_order_seq_cst);
  if (environ == nullptr || !cpu::HasThreadPointer() || !HasTls()) return false;
  return are_over = true;
}

void Enter(const Frame& entering) {
  const uintptr_t caller = depth != 0 && depth <= kMostCallers ? callers[depth - 1] : 0;
  Count(entering.callee, caller, entering.site - 1, entering.call_site - 1, Edge::Kind::kIndirect);
  if (depth < kMostCallers) callers[depth] = entering.callee;
  ++depth;
}

void Exit() {
  if (depth != 0) --depth;
}

void CountFast(uintptr_t callee, uintptr_t site) { Count(callee, 0, site, 0, Edge::Kind::kFast); }

void CountEntry(uintptr_t data, uintptr_t return_address) {
  Count(data, 0, 0, return_address, Edge::Kind::kCompiled);
}

void ForEachEntry(void (*visit)(uintptr_t data, uintptr_t return_address)) {
  for (const Counter& counter : std::span(counters, counters_used)) {
    if (counter.kind != Edge::Kind::kCompiled) continue;
    for (uint64_t call = 0; call < counter.calls; ++call) visit(counter.callee, counter.call_site);
  }
}

void MoveTo(CallTotals& totals) {
  are_over = true;
  Thread* thread = counters_used != 0 ? Thread::Attach(ThreadListGuard()) : nullptr;
  for (const Counter& counter : std::span(counters, counters_used)) {
    if (counter.kind == Edge::Kind::kCompiled) continue;
    totals.AddCalls(
        {StableAddress(counter.callee), StableAddress(counter.caller), StableAddress(counter.site),
         StableAddress(counter.call_site), 0, counter.kind},
        thread != nullptr ? thread->name() : "", counter.calls);
    if (Details::Chosen().any()) losses::Add(Loss::kEarly, counter.calls);
  }
  losses::Add(Loss::kNoMemory, uncounted);
}

bool AnyCounted() { return counters_used != 0; }

}  // namespace tally::early_calls
