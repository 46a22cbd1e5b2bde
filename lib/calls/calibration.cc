#include "lib/calls/calibration.h"

#include <algorithm>
#include <array>

#include "lib/base/modules.h"
#include "lib/calls/thread_calls.h"

extern "C" [[gnu::visibility("default")]] void __cyg_profile_func_enter(void*, void*);
extern "C" [[gnu::visibility("default")]] void __cyg_profile_func_exit(void*, void*);

namespace tally {
namespace {

constexpr uint64_t kCallsInBatch = 1 << ThreadTiming::kCostBits;
constexpr size_t kBatches = 63;

// An inlined, instrumented function that does nothing, many times over.
[[gnu::noinline]] void CallBatch() {
  for (uint64_t call = 0; call < kCallsInBatch; ++call) {
    __cyg_profile_func_enter(reinterpret_cast<void*>(CalibrateTiming), __builtin_return_address(0));
    __cyg_profile_func_exit(reinterpret_cast<void*>(CalibrateTiming), __builtin_return_address(0));
  }
}

uint64_t Median(std::array<uint64_t, kBatches>& values) {
  std::sort(values.begin(), values.end());
  return values[kBatches / 2];
}

}  // namespace

void CalibrateTiming() {
  ThreadTiming::SetCost({});
  ThreadCalls::WithScratch([](ThreadCalls& scratch, const SignalsBlocked& blocked) {
    const auto function = reinterpret_cast<uintptr_t>(CalibrateTiming);
    const Durations* durations = scratch.timing.For(StableAddress(function), blocked);
    if (durations == nullptr) return;
    // A frame for the batch's calls to come from, as a program's have.
    __cyg_profile_func_enter(reinterpret_cast<void*>(CallBatch), __builtin_return_address(0));
    std::array<uint64_t, kBatches> inside;
    std::array<uint64_t, kBatches> whole;
    for (size_t batch = 0; batch < kBatches; ++batch) {
      const uint64_t elapsed = durations->elapsed;
      const uint64_t start = cpu::Ticks();
      CallBatch();
      whole[batch] = cpu::Ticks() - start;
      inside[batch] = durations->elapsed - elapsed;
    }
    ThreadTiming::SetCost({Median(inside), Median(whole)});
  });
}

}  // namespace tally
