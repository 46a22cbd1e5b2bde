#include "lib/sampler/sampler.h"

#include <algorithm>

#include "lib/base/api.h"
#include "lib/base/log.h"
#include "lib/base/modules.h"
#include "lib/calls/hooks.h"
#include "lib/process/signal_actions.h"
#include "lib/sampler/core_wait.h"
#include "lib/sampler/signal_stack.h"
#include "lib/timeline/timeline.h"
#include "lib/unwind/frame_entries.h"
#include "lib/unwind/stack_trace.h"

// Never called. Other tools name the special rows of a binary profile after these.
extern "C" {
TALLY_API int tallyprof_instrumentation_overhead() { return 1; }
TALLY_API int tallyprof_unsampled_cpu_time() { return 2; }
}

namespace tally {
namespace {

using Guard = SignalSafeLock::Guard;

constexpr int64_t kSearchPeriod = kNanosecondsPerSecond / 100;

// A head start like this gives what lives less than a period its share of samples.
int64_t RandomPartOf(int64_t period_ns) {
  return static_cast<int64_t>(HashWord(Nanoseconds(CLOCK_MONOTONIC)) % period_ns);
}

// The time of a lone process is rounded; that of one among many is right on average.
int64_t HeadStartFor(const Settings& settings) {
  if (settings.span == Settings::Span::kOtherProcess) return RandomPartOf(settings.period_ns);
  return settings.span == Settings::Span::kFirstProcess ? settings.period_ns / 2 : 0;
}

int64_t OwnThreadsTime() {
  int64_t sum = 0;
  Thread::ForEachUnlocked([&](const Thread& thread) {
    if (!thread.is_ours || !thread.IsRunning()) return;
    sum += std::max<int64_t>(Nanoseconds(ClockOf(thread.tid(), CpuClock::kExact)), 0);
  });
  return sum;
}

bool AreInOneFunction(uintptr_t instruction, uintptr_t other) {
  const Module* module = FindModule(instruction);
  const auto function = module ? dwarf::FindDescription(*module, instruction) : std::nullopt;
  return function && other - function->start < function->size;
}

}  // namespace

// One thread's timers, and its samples since they were last collected. They stay here when the
// thread ends, since each has its thread's name.
class Sampler::ThreadSamples final : public ThreadPart {
 public:
  bool Start(Sampler& sampler, pid_t tid, int64_t head_start_ns) {
    const Guard guard(lock_);
    if (timers_.running()) return true;
    sampler_ = &sampler;
    filter_ = sampler.settings_.filter;
    return timers_.Start(tid, sampler.settings_, head_start_ns);
  }

  void Stop() {
    const Guard guard(lock_);
    timers_.Stop();
  }

  void ForgetTimers() { timers_.Forget(); }

  SampleTable Take() {
    const Guard guard(lock_);
    timers_.ForgetTickSample();
    return std::exchange(table_, {});
  }

  void OnEnding(const ThreadListGuard&) override { Stop(); }
  void OnEnded(Thread&, const ThreadListGuard&) override { Stop(); }

  void TakeSample(Thread& thread, const siginfo_t& info, const ucontext_t& context) {
    const bool accepted = IsAccepted();
    const Guard guard(lock_);
    if (!timers_.BeginSample(info)) return;
    const auto [periods, shared_periods] = timers_.TakePeriods(info);
    const uint64_t wall_ns = timers_.TakeWallNanoseconds(info);
    if (periods == 0 && shared_periods == 0 && wall_ns == 0) return;
    const TimeSample* sample = accepted ? Record(thread, context, periods, wall_ns) : nullptr;
    const TimeSample* before = timers_.ExchangeTickSample(info, sample);
    if (shared_periods != 0 && before != nullptr && sample != nullptr) {
      RecordBetween(*before, *sample, shared_periods);
    }
    timers_.EndSample();
  }

 private:
  // The filter runs outside the lock, since it is the program's code.
  bool IsAccepted() {
    if (__atomic_load_n(&filter_.accepts, __ATOMIC_RELAXED) == nullptr) return true;
    SampleFilter filter;
    {
      const Guard guard(lock_);
      if (timers_.running()) filter = filter_;
    }
    return filter.accepts == nullptr || filter.accepts(filter.argument) != 0;
  }

  const TimeSample* Record(Thread& thread, const ucontext_t& context, uint64_t periods,
                           uint64_t wall_ns) {
    if (frames_ == nullptr) frames_ = NewArrayForever<uintptr_t>(kMostFrames);
    if (frames_ == nullptr) return Lose(periods);
    std::span<uintptr_t> stack(frames_, CaptureInterruptedStack(context, {frames_, kMostFrames}));
    if (stack.size() == kMostFrames) sampler_->counts_.with_too_many_frames += periods;
    if (stack.empty()) return nullptr;
    if (hooks::IsOverhead(stack)) {
      stack = stack.first(1);
      stack[0] = sampler_->overhead_row_.address;
    } else {
      StabilizeStack(stack);
    }
    const char* name = thread.ReadName();
    auto* core_wait = sampler_->AddsToWallTime() ? thread.Get<CoreWait>() : nullptr;
    const uint64_t waited = core_wait != nullptr ? core_wait->nanoseconds.exchange(0) : 0;
    const uint64_t within_ns = waited + std::max(periods * sampler_->settings_.period_ns, wall_ns);
    if (waited != 0) {
      const TimeSample wait = {stack, name, 0, waited, ThreadState::kWaitingForCore};
      table_.Add(wait);
      AddToTimeline(wait, within_ns);
    }
    return Add({stack, name, periods, wall_ns}, within_ns);
  }

  // Time that no tick saw, under the functions that were running at both samples.
  void RecordBetween(const TimeSample& before, const TimeSample& after, uint64_t periods) {
    const auto instruction_at = [](const TimeSample& sample, size_t from_root) {
      const size_t index = sample.stack.size() - 1 - from_root;
      return sample.stack[index] - (index != 0 ? 1 : 0);
    };
    const size_t depth = std::min({before.stack.size(), after.stack.size(), kMostFrames - 1});
    size_t start = depth + 1;
    for (size_t at = 0; at < depth; ++at) {
      const uintptr_t then = instruction_at(before, at), now = instruction_at(after, at);
      if (then == now || AreInOneFunction(then, now)) frames_[--start] = now + 1;
      if (then != now) break;
    }
    frames_[--start] = sampler_->unsampled_row_.address;
    Add({{frames_ + start, frames_ + depth + 1}, after.thread, periods, 0},
        periods * sampler_->settings_.period_ns);
  }

  // Its time lies within so long before now.
  static void AddToTimeline(const TimeSample& sample, uint64_t within_ns) {
    if (!timeline::is_on) return;
    const int64_t now = Nanoseconds(CLOCK_MONOTONIC);
    timeline::Add(*Thread::Current(), sample, now - static_cast<int64_t>(within_ns), now);
  }

  const TimeSample* Add(const TimeSample& sample, uint64_t within_ns) {
    const TimeSample whole = sampler_->WithRunningTime(sample);
    const TimeSample* sum = table_.Add(whole);
    if (sum == nullptr) return Lose(sample.periods);
    AddToTimeline(whole, within_ns);
    sampler_->counts_.periods += sample.periods;
    sampler_->counts_.wall_periods += sample.wall_ns / sampler_->settings_.period_ns;
    return sum;
  }

  std::nullptr_t Lose(uint64_t periods) {
    sampler_->counts_.lost_for_memory += periods;
    return nullptr;
  }

  SignalSafeLock lock_;
  Sampler* sampler_ = nullptr;
  SampleFilter filter_;
  ThreadTimers timers_;
  SampleTable table_;
  uintptr_t* frames_ = nullptr;  // Room for kMostFrames, which a signal stack may not have.
};

void Sampler::Initialize(const Settings& settings) { PrepareTaskClocks(settings.period_ns); }

void Sampler::Start(const Settings& settings) {
  SignalStack::Install();
  if (!signal_actions::ClaimForSampling(settings.timer_signal, HandleSignal)) {
    LogLine() << "Disabling profiler because signal " << settings.timer_signal
              << " handler is already in use.";
    return;
  }
  overhead_row_.address =
      StableAddress(reinterpret_cast<uintptr_t>(tallyprof_instrumentation_overhead));
  unsampled_row_.address = StableAddress(reinterpret_cast<uintptr_t>(tallyprof_unsampled_cpu_time));
  head_start_ns_ = HeadStartFor(settings);
  process_time_at_start_ = Nanoseconds(CLOCK_PROCESS_CPUTIME_ID);
  if (settings.wall == WallTime::kByLooking) own_time_at_start_ = OwnThreadsTime();
  {
    // From here on a new thread starts its own timers, and any other is found below.
    const ThreadListGuard guard;
    settings_ = settings;
    running_ = true;
    StartTimers(Thread::Attach(guard), head_start_ns_, guard);
  }
  StartTimersOfAll();
}

void Sampler::Stop() {
  {
    const ThreadListGuard guard;
    running_ = false;
  }
  Thread::ForEachPart<ThreadSamples>([](ThreadSamples& samples) {
    samples.Stop();
    samples.Take().Clear();
  });
  totals_.Clear();
  collected_periods_ = 0;
  new (&counts_) Counts;
}

void Sampler::ForgetParent() {
  Thread::ForEachPart<ThreadSamples>([](ThreadSamples& samples) { samples.ForgetTimers(); });
  Stop();
}

void Sampler::Collect() {
  if (!running_) return;
  process_time_ns_ = Nanoseconds(CLOCK_PROCESS_CPUTIME_ID) - process_time_at_start_;
  if (AddsToWallTime()) own_time_ns_ = std::max<int64_t>(OwnThreadsTime() - own_time_at_start_, 0);
  Thread::ForEachPart<ThreadSamples>([&](ThreadSamples& samples) {
    SampleTable taken = samples.Take();
    taken.ForEach([&](const TimeSample& sample) {
      if (totals_.Add(sample) != nullptr) {
        collected_periods_ += sample.periods;
      } else {
        counts_.lost_for_memory += sample.periods;
      }
    });
    taken.Clear();
  });
  if (signal_actions::HasLostSamplingSignal() && !std::exchange(signal_loss_reported_, true)) {
    LogLine()
        << "tallyprof: the program has taken signal " << settings_.timer_signal
        << ", so samples are missing; set CPUPROFILE_TIMER_SIGNAL to one that it does not use";
  }
}

// A head start can bring a sample to a process that has only made ready for exec.
bool Sampler::HasData() const {
  constexpr int64_t kLeastWork = kNanosecondsPerSecond / 500;
  return running_ && (counts_.wall_periods > 1 || (process_time_ns_ >= kLeastWork &&
                                                   collected_periods_ + UnsampledPeriods() != 0));
}

void Sampler::Describe(CpuProfileHeader& header) const {
  if (!running_ || settings_.wall != WallTime::kBySignal) return;
  header.extra.wall = header.extra.wall_is_default = header.needs_proto = true;
}

void Sampler::WriteTo(ProfileWriter& writer) const {
  if (!running_) return;
  writer.Add(overhead_row_);
  writer.Add(unsampled_row_);
  totals_.ForEach([&](const TimeSample& sample) { writer.Add(sample); });
  TimeSample rest = WithRunningTime({{&unsampled_row_.address, 1}, "", UnsampledPeriods(), 0});
  rest.wall_ns -= std::min<uint64_t>(rest.wall_ns, own_time_ns_);
  writer.Add(rest);
  const auto add_lost = [&](uint64_t count, std::string_view reason) {
    if (count != 0) writer.AddLost(count, reason);
  };
  add_lost(counts_.lost_for_memory, "samples, for lack of memory");
  add_lost(counts_.with_too_many_frames, "stacks' frames beyond 2048");
  add_lost(counts_.threads_without_timers, "threads' samples, for lack of timers");
}

uint64_t Sampler::Periods() const {
  return settings_.wall == WallTime::kBySignal ? counts_.wall_periods : counts_.periods;
}

int64_t Sampler::PollPeriod(const Settings& settings) const {
  return settings.must_find_threads ? kSearchPeriod : 0;
}

void Sampler::Poll() {
  const int64_t now = Nanoseconds(CLOCK_MONOTONIC);
  if (!running_ || !settings_.must_find_threads || now - last_search_ < kSearchPeriod) return;
  last_search_ = now;
  StartTimersOfAll();
}

void Sampler::OnThreadStart(const ThreadListGuard& guard) {
  if (!running_) return;
  SignalStack::Install(guard, nullptr);
  StartTimers(Thread::Attach(guard), RandomPartOf(settings_.period_ns), guard);
}

void Sampler::PauseThread(const ThreadListGuard& guard) {
  Thread* thread = Thread::Attach(guard);
  if (auto* samples = thread != nullptr ? thread->Get<ThreadSamples>() : nullptr) samples->Stop();
}

bool Sampler::HandleSignal(const siginfo_t& info, ucontext_t& context) {
  if (!ThreadTimers::IsOurs(info)) return false;
  const KeepErrno keep_errno;
  const SignalsBlocked blocked{SignalsBlocked::ByKernel()};
  if (Thread::Current() == nullptr || context.uc_stack.ss_size == 0) {
    const ThreadListGuard guard;
    Thread::Attach(guard);
    SignalStack::Install(guard, &context);
  }
  Thread* thread = Thread::Current();
  auto* samples = thread != nullptr ? thread->Get<ThreadSamples>() : nullptr;
  if (samples != nullptr) samples->TakeSample(*thread, info, context);
  return true;
}

void Sampler::StartTimers(Thread* thread, int64_t head_start_ns, const ThreadListGuard& guard) {
  if (thread != nullptr && (thread->ending() || thread->is_ours)) return;
  auto* samples = thread != nullptr ? thread->GetOrMake<ThreadSamples>(guard) : nullptr;
  if (samples != nullptr && samples->Start(*this, thread->tid(), head_start_ns)) return;
  if (errno != EINVAL) ++counts_.threads_without_timers;  // Else it has just ended.
}

void Sampler::StartTimersOfAll() {
  ForEachTask([&](pid_t tid) {
    const ThreadListGuard guard;
    StartTimers(Thread::Find(tid, guard), 0, guard);
  });
}

TimeSample Sampler::WithRunningTime(TimeSample sample) const {
  if (!AddsToWallTime()) return sample;
  sample.wall_ns = sample.periods * settings_.period_ns;
  sample.state = ThreadState::kRunning;
  return sample;
}

// With a filter, the time without samples is what the user asked to leave out.
uint64_t Sampler::UnsampledPeriods() const {
  const uint64_t periods = (process_time_ns_ + head_start_ns_) / settings_.period_ns;
  if (settings_.filter.accepts != nullptr || periods < collected_periods_) return 0;
  return periods - collected_periods_;
}

}  // namespace tally
