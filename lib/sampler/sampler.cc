#include "lib/sampler/sampler.h"

#include <algorithm>

#include "lib/base/api.h"
#include "lib/base/modules.h"
#include "lib/calls/hooks.h"
#include "lib/sampler/sample_table.h"
#include "lib/sampler/signal_stack.h"
#include "lib/sampler/wall_clock.h"
#include "lib/unwind/frame_entries.h"
#include "lib/unwind/stack_trace.h"

// Never called. Other tools name the special rows of a binary profile after these.
extern "C" {
TALLY_API int tallyprof_instrumentation_overhead() { return 1; }
TALLY_API int tallyprof_unsampled_cpu_time() { return 2; }
TALLY_API int tallyprof_wall_time_outside_instrumented_code() { return 3; }
}

namespace tally::sampler {
namespace {

struct Lost {
  uint64_t for_memory = 0;
  uint64_t outer_frames = 0;
  uint64_t threads = 0;
};

// All under the state lock.
constinit bool running = false;
constinit TimerSettings settings = {};
constinit Filter filter;
constinit SampleTable table;
constinit Lost lost;
constinit std::atomic<uint64_t> recorded_periods = 0;
constinit std::atomic<uint64_t> wall_periods = 0;
constinit int64_t process_time_at_start = 0;
constinit int64_t wall_time_charged = 0;
constinit Row rows[3] = {{0, "[instrumentation overhead]"},
                         {0, "[unsampled CPU time]"},
                         {0, "[wall time outside instrumented code]"}};
constinit uintptr_t frames[kMostFrames] = {};

const Row& overhead_row = rows[0];
const Row& unsampled_row = rows[1];
const Row& outside_row = rows[2];

void StartTimers(Thread* thread, int64_t first_ns, const StateGuard& guard) {
  if (thread != nullptr && (thread->ending() || thread->unsampled)) return;
  auto* timers = thread != nullptr ? thread->GetOrMake<ThreadTimers>(guard) : nullptr;
  if (timers != nullptr &&
      (timers->running() || timers->Start(thread->tid(), settings, first_ns))) {
    return;
  }
  if (errno != EINVAL) ++lost.threads;  // Else it has just ended.
}

const TimeSample* Add(const TimeSample& sample) {
  const TimeSample* sum = table.Add(sample);
  if (sum != nullptr) {
    recorded_periods += sample.periods;
    wall_periods += sample.wall_ns / settings.period_ns;
  } else {
    lost.for_memory += sample.periods;
  }
  return sum;
}

const TimeSample* Record(Thread& thread, const ucontext_t& context, uint64_t periods,
                         uint64_t wall_ns, const StateGuard& guard) {
  std::span<uintptr_t> stack(frames, CaptureInterruptedStack(context, frames));
  if (stack.size() == kMostFrames) lost.outer_frames += periods;
  if (stack.empty()) return nullptr;
  if (hooks::IsOverhead(stack)) {
    stack = stack.first(1);
    stack[0] = overhead_row.address;
  } else {
    StabilizeStack(stack);
  }
  return Add({stack, thread.ReadName(guard), periods, wall_ns});
}

bool AreInOneFunction(uintptr_t instruction, uintptr_t other) {
  const Module* module = FindModule(instruction);
  const auto function = module ? dwarf::FindDescription(*module, instruction) : std::nullopt;
  return function && other - function->start < function->size;
}

// Time that no tick saw, under the functions that were running at both samples.
void RecordBetween(const TimeSample& before, const TimeSample& after, uint64_t periods) {
  const auto instruction_at = [](const TimeSample& sample, size_t from_root) {
    const size_t index = sample.stack.size() - 1 - from_root;
    return sample.stack[index] - (index != 0 ? 1 : 0);
  };
  size_t start = kMostFrames;
  for (size_t at = 0; at < std::min(before.stack.size(), after.stack.size()) && start > 1; ++at) {
    const uintptr_t then = instruction_at(before, at), now = instruction_at(after, at);
    if (then == now || AreInOneFunction(then, now)) frames[--start] = now + 1;
    if (then != now) break;
  }
  frames[--start] = unsampled_row.address;
  Add({std::span(frames).subspan(start), after.thread, periods, 0});
}

void Clear(const StateGuard& guard) {
  wall_clock::Flush(nullptr, guard);
  running = false;
  table.Clear();
  lost = {};
  recorded_periods = wall_periods = 0;
}

template <typename Writer>
void Write(Writer& writer, const StateGuard& guard) {
  if (!running) return;
  wall_clock::Flush(&table, guard);
  table.ForEach([&](const TimeSample& sample) { writer.Add(sample); });
  const int64_t process_time = Nanoseconds(CLOCK_PROCESS_CPUTIME_ID) - process_time_at_start;
  const uint64_t periods = process_time / settings.period_ns;
  // With a filter, the time without samples is what the user asked to leave out.
  if (periods > recorded_periods && filter.accepts == nullptr) {
    writer.Add(TimeSample{{&unsampled_row.address, 1}, "", periods - recorded_periods, 0});
  }
  if (lost.for_memory != 0) writer.AddLost(lost.for_memory, "samples, for lack of memory");
  if (lost.outer_frames != 0) writer.AddLost(lost.outer_frames, "stacks' frames beyond 2048");
  if (lost.threads != 0) writer.AddLost(lost.threads, "threads' samples, for lack of timers");
}

}  // namespace

void Start(const TimerSettings& new_settings, const Filter& new_filter, const StateGuard& guard) {
  settings = new_settings;
  filter = new_filter;
  running = true;
  rows[0].address = StableAddress(reinterpret_cast<uintptr_t>(tallyprof_instrumentation_overhead));
  rows[1].address = StableAddress(reinterpret_cast<uintptr_t>(tallyprof_unsampled_cpu_time));
  rows[2].address =
      StableAddress(reinterpret_cast<uintptr_t>(tallyprof_wall_time_outside_instrumented_code));
  wall_time_charged = Nanoseconds(CLOCK_MONOTONIC);
  process_time_at_start = Nanoseconds(CLOCK_PROCESS_CPUTIME_ID);
  StartTimers(Thread::Attach(guard), settings.period_ns, guard);
  AddAllThreads(guard);
}

void Stop(const StateGuard& guard) {
  Thread::ForEach(guard, [](Thread& thread) {
    if (auto* timers = thread.Get<ThreadTimers>()) timers->Stop();
  });
  Clear(guard);
}

// A scattered first period gives threads that live less than a period their share of samples.
void AddThisThread(const StateGuard& guard) {
  if (!running) return;
  const uint64_t scatter = HashWord(Nanoseconds(CLOCK_MONOTONIC));
  StartTimers(Thread::Attach(guard), 1 + scatter % settings.period_ns, guard);
}

void AddAllThreads(const StateGuard& guard) {
  if (!running) return;
  ForEachTask([&](pid_t tid) { StartTimers(Thread::Find(tid, guard), settings.period_ns, guard); });
}

void PauseThisThread(const StateGuard& guard) {
  Thread* thread = Thread::Attach(guard);
  if (auto* timers = thread != nullptr ? thread->Get<ThreadTimers>() : nullptr) timers->Stop();
}

void ResetAfterFork(const StateGuard& guard) {
  Thread::ForEach(guard, [](Thread& thread) {
    if (auto* timers = thread.Get<ThreadTimers>()) timers->Forget();
  });
  Clear(guard);
}

bool HandleSignal(const siginfo_t& info, ucontext_t& context) {
  if (!ThreadTimers::IsOurs(info)) return false;
  const KeepErrno keep_errno;
  const SignalsBlocked blocked{SignalsBlocked::ByKernel()};
  Filter current_filter;
  if (__atomic_load_n(&filter.accepts, __ATOMIC_RELAXED) != nullptr) {
    const StateGuard guard;
    if (running) current_filter = filter;
  }
  // Outside the lock, since it is the program's code.
  const bool accepted = !current_filter.accepts || current_filter.accepts(current_filter.argument);

  const StateGuard guard;
  Thread* thread = Thread::Attach(guard);
  auto* timers = thread != nullptr ? thread->Get<ThreadTimers>() : nullptr;
  if (timers == nullptr) return true;
  const auto [periods, shared_periods] = timers->TakePeriods(info);
  const uint64_t wall_ns = timers->WallNanoseconds(info);
  if (periods == 0 && shared_periods == 0 && wall_ns == 0) return true;
  SignalStack::Install(guard, &context);
  const TimeSample* sample = accepted ? Record(*thread, context, periods, wall_ns, guard) : nullptr;
  const TimeSample* before = timers->ExchangeTickSample(info, sample);
  if (shared_periods != 0 && before != nullptr && sample != nullptr) {
    RecordBetween(*before, *sample, shared_periods);
  }
  return true;
}

void ChargeWallTime(const StateGuard& guard) {
  if (!running || settings.wall != WallTime::kFromShadowStacks) return;
  const int64_t before = std::exchange(wall_time_charged, Nanoseconds(CLOCK_MONOTONIC));
  wall_clock::ChargeAllThreads(table, wall_time_charged - before, outside_row.address, guard);
}

uint64_t Periods() {
  return settings.wall == WallTime::kBySignal ? wall_periods : recorded_periods;
}

std::span<const Row> Rows() { return rows; }
void WriteTo(BinaryWriter& writer, const StateGuard& guard) { Write(writer, guard); }
void WriteTo(ProtoWriter& writer, const StateGuard& guard) { Write(writer, guard); }

}  // namespace tally::sampler
