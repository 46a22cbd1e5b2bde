#include "lib/sampler/wall_clock.h"

#include <algorithm>

#include "lib/base/api.h"
#include "lib/base/modules.h"
#include "lib/base/next_symbol.h"
#include "lib/base/range.h"
#include "lib/base/timers.h"
#include "lib/sampler/core_wait.h"
#include "lib/sampler/wait_account.h"
#include "lib/sampler/wall_stack.h"
#include "lib/timeline/timeline.h"
#include "lib/unwind/blocked_stack.h"
#include "lib/unwind/frame_entries.h"

// Never called. Other tools name the row of a binary profile after it.
extern "C" TALLY_API int tallyprof_wall_time_outside_instrumented_code() { return 3; }

namespace tally {
namespace {

// A look takes some 20 microseconds, and is needed only for a thread that has run since the last.
// Fewer looks make the places less certain, but leave the sums as they are.
constexpr int kLooksPerPoll = 32;

// Asking whether it has run takes one system call. With more idle threads, they take turns.
constexpr size_t kChecksPerPoll = 32;

// Most threads announce themselves.
constexpr uint64_t kPollsPerListing = 64;

// Reading a name takes three system calls.
constexpr int64_t kNameLifetime = kNanosecondsPerSecond / 4;

constexpr const char* kConditionWaits[] = {"pthread_cond_wait", "pthread_cond_timedwait",
                                           "pthread_cond_clockwait"};
constinit Range condition_waits[std::size(kConditionWaits)];

int64_t Now() { return Nanoseconds(CLOCK_MONOTONIC); }
int64_t CpuTimeOf(const Thread& thread) {
  return Nanoseconds(ClockOf(thread.tid(), CpuClock::kExact));
}

bool IsInConditionWait(const BlockedCall& call, std::span<const uintptr_t> stack) {
  const auto is_inside = [](uintptr_t address) {
    return std::ranges::any_of(condition_waits, [&](Range code) { return code.Contains(address); });
  };
  return call.MayBeConditionWait() &&
         std::ranges::any_of(stack.first(std::min<size_t>(stack.size(), 6)), is_inside);
}

}  // namespace

// One thread's account, and where it was last seen blocked.
class WallClock::Stay final : public ThreadPart {
 public:
  // On the thread itself, before anybody can look.
  void NoteStart() {
    start_cpu_time_ = Nanoseconds(CLOCK_THREAD_CPUTIME_ID);
    start_time_ = Now();
  }

  bool is_adopted() const { return owner_ != nullptr; }
  bool is_blocked() const { return account_.is_blocked(); }

  uint64_t next_poll() const { return next_poll_; }

  // The longer it has been idle, the more polls it sits out.
  void PlanNextPoll(uint64_t poll, size_t longest_gap) {
    next_poll_ = poll + std::min(longest_gap, 1 + idle_checks_ * idle_checks_ / 4);
  }

  // Whether it needs a look.
  bool HasMoved(const Thread& thread, int64_t now) {
    if (!account_.is_blocked() || CpuTimeOf(thread) != account_.times().cpu_ns) return true;
    ++idle_checks_;
    account_.NoteStillBlocked(now);
    return false;
  }

  void Look(Thread& thread) {
    char text[256];
    ScheduleTimes times = ScheduleTimes::Parse(ReadTaskFile(thread.tid(), "schedstat", text));
    const int64_t now = Now();
    times.cpu_ns = CpuTimeOf(thread);
    if (times.cpu_ns < 0) return;
    if (!is_open_) Open(times);
    idle_checks_ = 0;
    if (now - named_at_ >= kNameLifetime) {
      thread.ReadName();
      named_at_ = now;
    }

    const std::string_view line = ReadTaskFile(thread.tid(), "syscall", text);
    const auto call = BlockedCall::Parse(line);
    const TimeSample* place = nullptr;
    if (&thread != Thread::Current() && (call || (line.empty() && IsAsleep(thread.tid())))) {
      place = clock().FindPlace(thread, call ? &*call : nullptr);
      if (CpuTimeOf(thread) != times.cpu_ns) place = nullptr;  // Its stack did not hold still.
    }
    const WaitAccount::Shares shares = account_.Look(now, times, place != nullptr);
    if (place != nullptr) return Charge(clock().totals_, thread, shares, place);
    core_wait_->nanoseconds += shares.core_wait;
  }

  // Charges all time up to now.
  void Collect(Thread& thread) {
    const int64_t now = Now();
    if (end_time_ != 0 || !thread.IsRunning()) return Close(clock().totals_, thread);
    thread.ReadName();
    if (HasMoved(thread, now)) {
      Look(thread);
      if (is_open_) Charge(clock().totals_, thread, account_.Settle(), nullptr);
    } else {
      Charge(clock().totals_, thread, account_.Look(now, account_.times(), true), place_);
    }
  }

  void Forget() {
    is_open_ = false;
    place_ = nullptr;
    next_poll_ = idle_checks_ = 0;
    account_ = {};
    start_time_ = 0;
    end_time_ = 0;
    if (core_wait_ != nullptr) core_wait_->nanoseconds = 0;
  }

  void Adopt(WallClock& clock, CoreWait& core_wait) {
    core_wait_ = &core_wait;
    owner_ = &clock;
  }

  void OnEnding(const ThreadListGuard&) override {
    end_cpu_time_ = Nanoseconds(CLOCK_THREAD_CPUTIME_ID);
    end_time_ = Now();
  }

  void OnEnded(Thread& thread, const ThreadListGuard&) override {
    if (clock().running_) Close(clock().of_ended_threads_, thread);
    Forget();
  }

 private:
  WallClock& clock() const { return *owner_; }

  // The clocks of a thread that is older than the profile count from the first look.
  void Open(const ScheduleTimes& times) {
    is_open_ = true;
    named_at_ = 0;
    account_ = start_time_ != 0 ? WaitAccount(start_time_, {start_cpu_time_})
                                : WaitAccount(clock().start_time_, times);
    charged_until_ = account_.seen_until();
  }

  // A thread that has ended unannounced loses the time since it was last seen.
  void Close(SampleTable& table, const Thread& thread) {
    const int64_t end_time = end_time_;
    if (!is_open_) {
      if (start_time_ == 0 || end_time == 0) return;
      Open({});
    }
    ScheduleTimes times = account_.times();
    times.turns += 1;
    if (end_time != 0) times.cpu_ns = end_cpu_time_;
    const int64_t until = end_time != 0 ? end_time : account_.seen_until();
    core_wait_->nanoseconds += account_.Look(until, times, false).core_wait;
    Charge(table, thread, account_.Settle(), nullptr);
  }

  // A wait for a core that no CPU sample has taken is mostly that of waking up.
  void Charge(SampleTable& table, const Thread& thread, const WaitAccount::Shares& shares,
              const TimeSample* place) {
    const TimeSample unknown = {{&clock().unknown_row_.address, 1}, "", 0, 0, ThreadState::kOther};
    const TimeSample& later = place != nullptr ? *place : unknown;
    const TimeSample& earlier = place_ != nullptr ? *place_ : later;
    const int64_t since = std::exchange(charged_until_, account_.seen_until());
    const auto add = [&](const TimeSample& at, int64_t time, ThreadState state, int64_t began) {
      if (time <= 0) return;
      const TimeSample sample = {at.stack, thread.name(), 0, static_cast<uint64_t>(time), state};
      table.Add(sample);
      began = std::min(began, charged_until_ - time);
      if (timeline::is_on) timeline::Add(thread, sample, began, began + time);
    };
    add(earlier, shares.earlier, earlier.state, since);
    add(earlier, shares.core_wait + core_wait_->nanoseconds.exchange(0),
        ThreadState::kWaitingForCore, since + shares.earlier);
    add(later, shares.later, later.state, charged_until_);
    if (place != nullptr) place_ = place;
  }

  Relaxed<WallClock*> owner_;
  CoreWait* core_wait_ = nullptr;

  // The thread writes these. 0 stands for none.
  std::atomic<int64_t> start_time_ = 0;
  std::atomic<int64_t> start_cpu_time_ = 0;
  std::atomic<int64_t> end_time_ = 0;
  std::atomic<int64_t> end_cpu_time_ = 0;

  bool is_open_ = false;
  WaitAccount account_;
  const TimeSample* place_ = nullptr;
  int64_t charged_until_ = 0;
  size_t idle_checks_ = 0;
  uint64_t next_poll_ = 0;
  int64_t named_at_ = 0;
};

void WallClock::Initialize(const Settings& settings) {
  if (settings.wall != WallTime::kByLooking) return;
  if (!settings.sees_unloading) WalkingScope::FindPermanentModules();
  Range* next = condition_waits;
  for (const char* name : kConditionWaits) {
    const auto start = reinterpret_cast<uintptr_t>(FindNextOfNewestVersion(name));
    const Module* module = FindModule(start);
    const auto found = module != nullptr ? dwarf::FindDescription(*module, start) : std::nullopt;
    if (found) *next++ = {found->start, found->start + found->size};
  }
}

void WallClock::Start(const Settings& settings) {
  start_time_ = Now();
  unknown_row_.address =
      StableAddress(reinterpret_cast<uintptr_t>(tallyprof_wall_time_outside_instrumented_code));
  if (settings.wall != WallTime::kByLooking) return;
  if (turns_ == nullptr) turns_ = NewForever<MappedVector<Turn>>();
  if (turns_ == nullptr) return;
  const ThreadListGuard guard;
  Thread::ForEachPart<Stay>([](Stay& stay) { stay.Forget(); });
  must_find_threads_ = settings.must_find_threads;
  sees_unloading_ = settings.sees_unloading;
  running_ = has_new_threads_ = true;
}

void WallClock::Stop() {
  if (!running_) return;
  {
    const ThreadListGuard guard;
    running_ = false;
    of_ended_threads_.Clear();
  }
  totals_.Clear();
  refused_looks_ = cut_stacks_ = 0;
}

void WallClock::ForgetParent() {
  UnloadingScope::ForgetOthersAfterFork();
  Stop();
}

void WallClock::Collect() {
  if (!running_) return;
  Thread::ForEachUnlocked([&](Thread& thread) {
    if (Stay* stay = StayOf(thread)) stay->Collect(thread);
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
  writer.Add(unknown_row_);
  totals_.ForEach([&](const TimeSample& sample) { writer.Add(sample); });
  if (refused_looks_ != 0) {
    writer.AddLost(
        refused_looks_,
        "waits' states and stacks, which /proc refuses once a process has changed its user");
  }
  if (cut_stacks_ != 0) {
    writer.AddLost(
        cut_stacks_,
        "waits' callers in and beyond libraries from dlopen: preload libprofiler to see them");
  }
}

int64_t WallClock::PollPeriod(const Settings& settings) const {
  return settings.wall == WallTime::kByLooking ? settings.period_ns : 0;
}

void WallClock::ListThreads() {
  size_t idle = 0;
  turns_->Clear();
  Thread::ForEachUnlocked([&](Thread& thread) {
    const Stay* stay = thread.IsRunning() ? StayOf(thread) : nullptr;
    if (stay == nullptr) return;
    turns_->Push({&thread, stay->next_poll()});
    idle += stay->is_blocked();
  });
  longest_gap_ = 1 + idle / kChecksPerPoll;
}

void WallClock::Poll() {
  if (!running_) return;
  const int64_t now = Now();
  ++polls_;
  if (has_new_threads_.exchange(must_find_threads_) || polls_ % kPollsPerListing == 0)
    ListThreads();
  int looks = 0;
  for (size_t left = turns_->size(); left > 0 && looks < kLooksPerPoll; --left) {
    if (++last_in_turn_ >= turns_->size()) last_in_turn_ = 0;
    Turn& turn = (*turns_)[last_in_turn_];
    if (turn.poll > polls_) continue;
    turn.thread->VisitUnlocked([&](Thread& thread) {
      Stay* stay = thread.IsRunning() ? StayOf(thread) : nullptr;
      if (stay == nullptr) return;
      if (stay->HasMoved(thread, now)) {
        stay->Look(thread);
        ++looks;
      }
      stay->PlanNextPoll(polls_, longest_gap_);
      turn.poll = stay->next_poll();
    });
  }
}

void WallClock::OnThreadStart(const ThreadListGuard& guard) {
  Thread* thread = running_ ? Thread::Attach(guard) : nullptr;
  Stay* stay = thread != nullptr ? MakeStay(*thread, guard) : nullptr;
  if (stay == nullptr) return;
  stay->NoteStart();
  has_new_threads_ = true;
}

WallClock::Stay* WallClock::StayOf(Thread& thread) {
  if (thread.is_ours) return nullptr;
  Stay* stay = thread.Get<Stay>();
  return stay != nullptr && stay->is_adopted() ? stay : MakeStay(thread, ThreadListGuard());
}

WallClock::Stay* WallClock::MakeStay(Thread& thread, const ThreadListGuard& guard) {
  auto* core_wait = thread.GetOrMake<CoreWait>(guard);
  Stay* stay = core_wait != nullptr ? thread.GetOrMake<Stay>(guard) : nullptr;
  if (stay != nullptr) stay->Adopt(*this, *core_wait);
  return stay;
}

// Where the kernel's word leads nowhere, as under an emulator, the hooks may know the stack.
const TimeSample* WallClock::FindPlace(const Thread& thread, const BlockedCall* call) {
  ThreadState state = call != nullptr ? call->State() : ThreadState::kOther;
  const auto unknown = [&] { return totals_.Add({{&unknown_row_.address, 1}, "", 0, 0, state}); };
  refused_looks_ += call == nullptr;
  const WalkingScope scope(sees_unloading_);
  if (!scope.may_walk()) return unknown();
  std::span stack(stack_, call != nullptr ? CaptureBlockedStack(scope, *call, copy_, stack_) : 0);
  if (state == ThreadState::kLock && IsInConditionWait(*call, stack)) state = ThreadState::kOther;
  const std::span frames(
      frames_, stack.size() < 2 && sees_unloading_ ? ReadShadowStack(thread, frames_) : 0);
  if (!frames.empty()) {
    frames.front().returns_to = LastReturnAddress(frames.front().sp);
    MakeWallStack(frames, stack_);
    stack = {stack_, frames.size()};
  }
  const size_t readable =
      std::ranges::find_if(stack, [&](uintptr_t at) { return !scope.MayRead(at - 1); }) -
      stack.begin();
  cut_stacks_ += readable < stack.size();
  stack = stack.first(readable);
  if (stack.empty() || FindModule(stack.front()) == nullptr) return unknown();
  if (frames.empty()) --stack.front();  // Into the system call.
  StabilizeStack(stack);
  return totals_.Add({stack, "", 0, 0, state});
}

}  // namespace tally
