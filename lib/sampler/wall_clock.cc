#include "lib/sampler/wall_clock.h"

#include "lib/base/api.h"
#include "lib/base/hash.h"
#include "lib/base/modules.h"
#include "lib/base/timers.h"
#include "lib/sampler/wall_stack.h"

// Never called. Other tools name the row of a binary profile after it.
extern "C" TALLY_API int tallyprof_wall_time_outside_instrumented_code() { return 3; }

namespace tally {

// Where one thread has been since it last moved.
class WallClock::Stay final : public ThreadPart {
 public:
  void Charge(WallClock& clock, Thread& thread, std::span<MachineFrame> frames,
              int64_t nanoseconds) {
    if (!frames.empty()) frames.front().returns_to = WaitingCall(clock, thread, frames.front());
    const uint64_t hash = HashBytes(frames.data(), frames.size_bytes());
    name_age_ += nanoseconds;
    if (place_ == nullptr || hash != hash_) {
      if (place_ != nullptr && name_age_ >= kNameLifetime) {
        thread.ReadName();
        name_age_ = 0;
      }
      MoveTo(clock.totals_, thread.name());
      const std::span stack(clock.stack_, std::max<size_t>(frames.size(), 1));
      stack.front() = clock.outside_row_.address;
      if (!frames.empty()) MakeWallStack(frames, stack.data());
      StabilizeStack(stack);
      place_ = clock.totals_.Add({stack, "", 0, 0});
      clock_ = &clock;
      hash_ = hash;
    }
    nanoseconds_ += nanoseconds;
  }

  void MoveTo(SampleTable& table, const char* thread) {
    if (place_ != nullptr) table.Add({place_->stack, thread, 0, nanoseconds_});
    Forget();
  }

  void Forget() {
    place_ = nullptr;
    nanoseconds_ = 0;
  }

  void OnEnded(Thread& thread, const ThreadListGuard&) override {
    if (clock_ != nullptr) MoveTo(clock_->of_ended_threads_, thread.name());
    name_age_ = kNameLifetime;
    cpu_time_ = 0;
  }

 private:
  // Reading a name takes three system calls, which a thousand busy threads make costly.
  static constexpr int64_t kNameLifetime = kNanosecondsPerSecond / 4;

  // Where the innermost function's call returns to, if the thread sleeps in one; else 0.
  uintptr_t WaitingCall(WallClock& clock, const Thread& thread, const MachineFrame& innermost) {
    const int64_t cpu_time = Nanoseconds(ClockOf(thread.tid(), CpuClock::kExact));
    if (cpu_time == cpu_time_) return waiting_call_;
    if (clock.looks_left_-- <= 0) return 0;
    cpu_time_ = cpu_time;
    return waiting_call_ = IsAsleep(thread.tid()) ? LastReturnAddress(innermost.sp) : 0;
  }

  int64_t cpu_time_ = 0;  // When `waiting_call_` was found.
  uintptr_t waiting_call_ = 0;
  WallClock* clock_ = nullptr;
  const TimeSample* place_ = nullptr;  // An entry of the totals that holds the stack.
  uint64_t hash_ = 0;
  uint64_t nanoseconds_ = 0;
  int64_t name_age_ = kNameLifetime;
};

void WallClock::Start(const Settings& settings) {
  running_ = settings.wall == WallTime::kFromShadowStacks;
  charged_until_ = Nanoseconds(CLOCK_MONOTONIC);
  outside_row_.address =
      StableAddress(reinterpret_cast<uintptr_t>(tallyprof_wall_time_outside_instrumented_code));
}

void WallClock::Stop() {
  if (!std::exchange(running_, false)) return;
  {
    const ThreadListGuard guard;
    Thread::ForEachPart<Stay>([](Stay& stay) { stay.Forget(); });
    of_ended_threads_.Clear();
  }
  totals_.Clear();
}

void WallClock::Collect() {
  if (!running_) return;
  Thread::ForEachUnlocked([&](Thread& thread) {
    if (auto* stay = thread.Get<Stay>()) stay->MoveTo(totals_, thread.ReadName());
  });
  SampleTable ended;
  {
    const ThreadListGuard guard;
    std::swap(ended, of_ended_threads_);
  }
  ended.ForEach([&](const TimeSample& sample) { totals_.Add(sample); });
  ended.Clear();
}

void WallClock::Describe(CpuProfileHeader& header) const {
  if (running_) header.extra.wall = header.needs_proto = true;
}

void WallClock::WriteTo(ProfileWriter& writer) const {
  writer.Add(outside_row_);
  totals_.ForEach([&](const TimeSample& sample) { writer.Add(sample); });
}

int64_t WallClock::PollPeriod(const Settings& settings) const {
  return settings.wall == WallTime::kFromShadowStacks ? settings.period_ns : 0;
}

void WallClock::Poll() {
  if (!running_) return;
  // A look takes four system calls, and is needed only for a thread that has run since the last.
  constexpr int kLooksPerPoll = 64;
  looks_left_ = kLooksPerPoll;
  const int64_t before = std::exchange(charged_until_, Nanoseconds(CLOCK_MONOTONIC));
  Thread::ForEachUnlocked([&](Thread& thread) {
    if (!thread.IsRunning() || thread.is_ours) return;
    Stay* stay = thread.Get<Stay>();
    if (stay == nullptr) stay = thread.GetOrMake<Stay>(ThreadListGuard());
    if (stay == nullptr) return;
    stay->Charge(*this, thread, {frames_, ReadShadowStack(thread, frames_)},
                 charged_until_ - before);
  });
}

}  // namespace tally
